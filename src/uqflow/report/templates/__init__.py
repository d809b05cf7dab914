"""The pages' Jinja templates."""

from pathlib import Path

from uqflow.files import sha256

FOLDER = Path(__file__).parent


def templates_digest() -> dict[str, str]:
    """A job's digest covers its code, but not these."""
    return {path.name: sha256(path)[:16] for path in sorted(FOLDER.glob("*.j2"))}
