"""The Overcooked kitchen: its rules, the exact search over them, and whole episodes."""
