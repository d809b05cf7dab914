"""Splits that the user gives: a folder of tables, or a file that lists test rows."""

from pathlib import Path

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits
from uqflow.data.reading.image_folders import PARTS


def split_tables(path: Path) -> dict[str, Path]:
    """The file of each part, if `path` is a folder with a table named train. Else it is empty."""
    files = sorted(path.iterdir()) if path.is_dir() else []
    # An image set's lists of files may be called train.txt and test.txt too.
    if any(each.is_dir() and each.name[0] != "." for each in files):
        return {}
    named = [(PARTS.get(file.name.partition(".")[0].casefold()), file) for file in files]
    found = {part: file for part, file in named if part}
    if "train" not in found:
        return {}
    for part, file in named:
        if part and found[part] != file:
            raise UqflowError(f"{path} has both {file.name} and {found[part].name}. Keep one.")
    if "test" not in found:
        raise UqflowError(f"{path} has {found['train'].name}, but no test table. Give that file.")
    return {part: found[part] for part in ("train", "validation", "test") if part in found}


def listed_test_rows(path: Path) -> list[list[int]]:
    """Line k lists seed k's, counting from 0, with spaces or commas between them."""
    limits.check_bytes(path.stat().st_size, str(path))
    splits = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").rstrip().splitlines(), 1):
        words = line.replace(",", " ").replace(";", " ").split()
        try:
            # NumPy writes whole numbers as 1.2e+01 unless it is told otherwise.
            rows = [float(word) for word in words]
        except ValueError:
            rows = []
        if not rows or not all(row >= 0 and row.is_integer() for row in rows):
            raise UqflowError(
                f"Line {number} of {path} is no list of rows. Give one seed's test rows on each "
                "line, as whole numbers that count from 0."
            )
        if len(set(rows)) < len(rows):
            raise UqflowError(f"Line {number} of {path} lists a row twice. List each once.")
        splits.append([int(row) for row in rows])
    return splits
