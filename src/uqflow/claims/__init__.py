"""Judging the papers' claims by a run's metrics. docs/claims.md explains the method."""
