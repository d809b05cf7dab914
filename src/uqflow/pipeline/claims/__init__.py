"""Verdicts on the papers' claims. See docs/claims.md."""
