"""Running agents' code: in a sandbox for Jumar, or in an exported file for anyone."""
