"""The parts of `jumar reflect`."""
