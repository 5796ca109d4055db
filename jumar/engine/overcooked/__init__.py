"""Overcooked without arrays: grids, what a cook sees and may choose, and the agents that play."""
