"""Refusing results whose origin Snakemake can no longer check."""

from pathlib import Path

from uqflow.errors import UqflowError
from uqflow.layout import Layout


def require_records(layout: Layout) -> None:
    """Without its records Snakemake trusts any file that exists, whatever code made it."""
    state = Path(".snakemake")
    has_records = any(state.glob("metadata/*")) or any(state.glob("*.db"))
    if not has_records and any(Path().glob(layout.model("*/*", "*"))):
        raise UqflowError(
            f"{layout.root}/ holds models, but .snakemake/ has no record of the code and settings "
            "that made them. Copy .snakemake/ from where they were built, delete the folder, or "
            "choose another with --config run=NAME."
        )
