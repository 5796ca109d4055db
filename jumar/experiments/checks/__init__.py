"""The checks of `jumar check`: what each simulates, and what it claims of the runs."""
