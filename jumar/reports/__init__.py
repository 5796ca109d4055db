"""Plots and pages, drawn from the store alone."""
