"""Targets to measure with, and the scripts that measure."""
