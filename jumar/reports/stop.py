"""What the terminal shows after `jumar stop`."""

from jumar.reports.submit import overview as overview
