"""NUTS for HybridBNN's E-step, and its diagnostics."""
