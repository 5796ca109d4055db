"""Finding the regime and the constants of the theory in a real log of risks."""
