"""Compiled single-precision code for the CPU that all methods share. Each has a torch twin."""
