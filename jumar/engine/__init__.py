"""Protocols, methods and statistics in plain Python and NumPy. No Ray, JAX, torch or files."""
