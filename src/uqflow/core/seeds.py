"""Randomness derived from a job's identity, so that the order of jobs cannot matter."""

import hashlib
import json


def derive_seed(*identity: str | int) -> int:
    """A 32-bit seed, which every generator in use accepts."""
    return int.from_bytes(hashlib.sha256(json.dumps(identity).encode()).digest()[:4], "big")
