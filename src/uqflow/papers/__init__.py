"""The two papers' figures, tables and claims, and the recorded results."""
