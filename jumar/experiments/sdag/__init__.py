"""What the `sdag` and `experts` jobs share."""
