"""Which images a folder holds, and the class and part of a split that each lies in.

It opens no image and imports nothing slow, so that a workflow can be planned from it.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits

SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
"""What the folders of a given split may be called, in any case."""


@dataclass(frozen=True)
class Listing:
    labels: dict[str, str]
    """By each image's path within the folder. In a flat folder they are empty."""
    parts: dict[str, str] = field(default_factory=dict)
    """Where the folder gives a split: `train`, `validation` or `test` for each image. Without a
    test folder the validation folder tests, since it is the one that was held out."""
    loose: list[str] = field(default_factory=list)
    """The images that are left out, as they lie in no class folder."""


def list_images(folder: Path) -> Listing:
    found = _walk(folder)
    if not found:
        raise UqflowError(
            "The folder holds no images. Give a table file, or a folder with one sub-folder of "
            "images for each class."
        )
    parts = _given_parts(found)
    classed = list(parts) or [path for path in found if len(path.parts) > 1]
    labels = {path.as_posix(): path.parts[1 if parts else 0] for path in classed}
    limits.check_images(len(classed or found), limits.MAX_IMAGES)
    names = [path.as_posix() for path in found]
    if not labels:
        return Listing(dict.fromkeys(names, ""))
    loose = [name for name in names if name not in labels]
    return Listing(labels, {path.as_posix(): part for path, part in parts.items()}, loose)


def _walk(folder: Path) -> list[PurePath]:
    found: list[PurePath] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        # Hidden files and folders are the litter of macOS and Jupyter.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        inside = Path(parent).relative_to(folder)
        found += [
            inside / name for name in files if name[0] != "." and name.lower().endswith(SUFFIXES)
        ]
    return sorted(found, key=lambda path: (path.parts[0], str(path.parent), path.name))


def _given_parts(found: list[PurePath]) -> dict[PurePath, str]:
    """Empty unless the folder gives a split. A `train` beside `car` and `plane` is a class."""
    part_of = {path: PARTS.get(path.parts[0].lower()) for path in found if len(path.parts) > 1}
    parts = {path: part for path, part in part_of.items() if part and len(path.parts) > 2}
    present, folders = set(parts.values()), set(part_of.values())
    if "train" not in present or folders == {"train", None}:
        return {}
    if "test" in present:
        return parts
    return {path: "train" if part == "train" else "test" for path, part in parts.items()}
