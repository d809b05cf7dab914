"""Finding the model that a comparison's folder recommends."""

from pathlib import Path
from typing import Any

from uqflow.core.errors import UqflowError, refusing
from uqflow.core.files import DAMAGE, read_json, require_format

FORMAT = 1
MARKER, RANKING, MODELS = "comparison.json", "ranking.json", "models"
UNFINISHED = "unfinished"


def chosen_model(path: Path) -> Path:
    """The winner's folder if `path` is a comparison's, and else `path`."""
    for folder in (path, path.resolve().parent.parent):
        if all((folder / name).is_file() for name in (MARKER, RANKING, UNFINISHED)):
            raise UqflowError(
                f"The last comparison in {folder} has not finished, so its models may come from "
                "earlier data. Run `uqflow compare` again or, to use them as they are, delete "
                f"{folder / UNFINISHED}."
            )
    if not (path / MARKER).is_file():
        return path
    if not (path / RANKING).is_file():
        raise UqflowError(f"The comparison in {path} has not finished. Run `uqflow compare` again.")
    return path / MODELS / read_versioned(path / RANKING)["winner"]


def read_versioned(path: Path) -> dict[str, Any]:
    with refusing(DAMAGE, f"{path} is corrupt", "Run the comparison again, into a new folder."):
        content = read_json(path)
        require_format(path, content["format"], FORMAT)
    return content
