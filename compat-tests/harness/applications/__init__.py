"""Unmodified software that keeps its state in an ensemble, and the means to put it to work."""
