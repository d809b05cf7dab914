"""Telling whether Snakemake's records, in .snakemake/, are those of a folder of results.

Without a record Snakemake trusts any file that exists, whatever code and data made it. So a run
leaves one random id both in its results and beside the records.
"""

import uuid
from base64 import urlsafe_b64encode
from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_text
from uqflow.core.layout import Layout

RUN_ID, KNOWN_IDS = ".run_id", ".snakemake/uqflow"


def claim_results(root: Path) -> None:
    """Call it in Snakemake's working directory, once the folder has passed `require_records`."""
    if not (root / RUN_ID).exists():
        write_text(root / RUN_ID, uuid.uuid4().hex)
    write_text(Path(KNOWN_IDS, (root / RUN_ID).read_text()), "")


def _has_records(layout: Layout) -> bool:
    """True for a folder with no dataset or model in it, which has nothing to go stale."""
    inside, root = Layout("."), Path(layout.root)
    built = [*root.glob(inside.dataset("*", "*")), *root.glob(inside.model("*/*", "*"))]
    run_id = root / RUN_ID
    if built and run_id.exists():
        return Path(KNOWN_IDS, run_id.read_text()).is_file()
    # Release 562a177 left no id. Its Snakemake named each file's record after the file's path.
    names = (urlsafe_b64encode(bytes(path)).decode() for path in built)
    return all(Path(".snakemake/metadata", name).is_file() for name in names)


def require_records(layout: Layout) -> None:
    if not _has_records(layout):
        raise UqflowError(
            f"{layout.root}/ holds results, but .snakemake/ has no record of the code and settings "
            "that made them. Copy .snakemake/ from where they were built, delete the folder, or "
            "choose another with --config run=NAME."
        )
