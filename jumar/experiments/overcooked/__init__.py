"""The parts of `jumar play overcooked`."""
