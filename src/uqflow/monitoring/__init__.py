"""Checking a model on the rows that it meets in use, and recalibrating it."""
