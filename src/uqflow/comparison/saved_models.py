"""A comparison's models/ folder. A run replaces what it makes anew, and deletes nothing else."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path

from uqflow.core.files import write_json
from uqflow.predictor.saved.manifest import DESCRIPTION, MANIFEST, WEIGHTS
from uqflow.predictor.saved.recommended import MARKER, MODELS, read_versioned

EARLIER = "earlier_models"
FILES = (WEIGHTS, DESCRIPTION, MANIFEST)


def publish(
    out: Path, savers: Mapping[str, Callable[[Path], object]], dropped: Collection[str]
) -> list[str]:
    """Each saver writes a model into a new folder. Returns a note on each that was set aside.

    The marker lists the models that runs have written, with the digest of their data.
    """
    marker, notes = read_versioned(out / MARKER), []
    data, written = marker["data"], dict(marker.get("models", {}))
    for name in sorted(path.parent.name for path in out.glob(f"{MODELS}/*/{MANIFEST}")):
        if name in written:
            is_lesser = name in dropped and not written[name]["dropped"]
            is_stale = name not in savers and written[name]["data"] != data
            must_move = is_stale or (is_lesser and name in savers)
        else:
            # A user's own stays if it can. Earlier releases did not say which data theirs had.
            must_move = name in savers or "models" not in marker
        if must_move:
            written.pop(name, None)
            notes.append(f"The earlier {MODELS}/{name} is now in {_set_aside(out, name)}.")
    for name, save in savers.items():
        with tempfile.TemporaryDirectory(".part", ".", out) as scratch:
            save(Path(scratch, name))
            _move_model(Path(scratch, name), out / MODELS / name)
        written[name] = {"data": data, "dropped": name in dropped}
    write_json(out / MARKER, marker | {"models": written})
    return notes


def _set_aside(out: Path, name: str) -> str:
    places = (f"{EARLIER}/{name}.{number}" for number in count(1))
    place = next(each for each in places if not (out / each).exists())
    _move_model(folder := out / MODELS / name, out / place)
    if not any(folder.iterdir()):
        folder.rmdir()
    return place


def _move_model(source: Path, target: Path) -> None:
    """Its files alone. The folder's `unfinished` mark covers the moment when they are mixed."""
    target.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        if (source / name).exists():
            (source / name).replace(target / name)
