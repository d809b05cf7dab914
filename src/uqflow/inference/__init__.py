"""Sampling the posterior of a Bayesian output layer. Internal."""
