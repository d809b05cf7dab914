"""The committed snapshot of results, and comparing a rebuild with it. See docs/reference.md."""
