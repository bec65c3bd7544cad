"""Targets to measure with, and `measure.py`."""
