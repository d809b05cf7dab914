"""Verdicts on the papers' claims, or a study's own. See docs/claims.md."""
