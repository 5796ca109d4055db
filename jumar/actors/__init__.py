"""Thin Ray shells. They hold only what can be rebuilt."""
