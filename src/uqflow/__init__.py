"""Uncertainty methods for neural networks, compared under one set of rules."""
