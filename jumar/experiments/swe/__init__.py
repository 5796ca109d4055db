"""What the `swe` commands share."""
