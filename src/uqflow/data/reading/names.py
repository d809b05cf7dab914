"""Find a column by the name or position that a user gives."""

import re

from uqflow.core.errors import UqflowError, suggest
from uqflow.data.reading.cells import clean, fold, listed
from uqflow.data.reading.table import Table


def _key(name: str) -> str:
    return re.sub(r"[ _]", "", fold(clean(name)))


def match_name(wanted: str, names: list[str]) -> str | None:
    """The column of that name, forgiving spaces, underscores and letter case."""
    if wanted in names:
        return wanted
    key = _key(wanted)
    alike = [name for name in names if _key(name) == key]
    if len(alike) > 1:
        raise UqflowError(f"{wanted!r} could mean any of {listed(alike)}. Use the exact name.")
    return alike[0] if alike else None


def find_column(table: Table, wanted: str, role: str) -> str:
    """By name, or else by position: 0 is the first column and -1 the last."""
    names = table.names
    if name := match_name(wanted, names):
        return name
    positions = f"a position from 0 to {len(names) - 1}, or -1 for the last column"
    if re.fullmatch(r"-?\d+", wanted.strip()):
        if -len(names) <= int(wanted) < len(names):
            return names[int(wanted)]
        raise UqflowError(f"There is no column {int(wanted)} for the {role}. Give {positions}.")
    if not table.has_header:
        raise UqflowError(
            f"There is no {role} column {wanted!r}, because no header with a name for each "
            f"column was found. Add one, or give {positions}."
        )
    raise UqflowError(
        f"There is no {role} column {wanted!r}. {suggest(wanted, names)} "
        f"The columns are {listed(names, most=30)}."
    )
