"""A table as plain text, before any format has escaped it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Printed:
    warning: str
    headings: list[str]
    numeric: list[bool]
    """Which columns are set flush right."""
    rows: list[list[str]]
    notes: list[str]

    def as_text(self) -> str:
        """For a terminal."""
        lines = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = (
            "  ".join(
                cell.rjust(width) if is_number else cell.ljust(width)
                for cell, width, is_number in zip(line, widths, self.numeric, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join([*aligned, "", *self.notes])
