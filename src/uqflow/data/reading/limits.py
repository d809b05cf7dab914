"""The stated size limits. Readers check them before the slow part of their work."""

from uqflow.core.errors import UqflowError

MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 50_000_000
MAX_IMAGES, MAX_THUMBNAILS = 250_000, 60_000
"""A study holds its images as bytes, and a comparison its thumbnails as floats."""
MAX_SIDE, MAX_PIXELS = 512, 256_000_000
MAX_BYTES = 500 * 10**6


def check_shape(rows: int, columns: int) -> None:
    for count, limit, what in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells (rows times columns)"),
    ]:
        if count > limit:
            raise UqflowError(
                f"The table has more than {limit:,} {what}, which is the limit. "
                "Use a sample of the rows, or fewer columns."
            )


def check_images(images: int, limit: int) -> None:
    if images > limit:
        raise UqflowError(
            f"The folder has {images:,} images, and the limit is {limit:,}. Use a sample of them."
        )


def check_pixels(images: int, height: int, width: int) -> None:
    if height * width > MAX_SIDE**2 or images * height * width > MAX_PIXELS:
        raise UqflowError(
            f"It has {images:,} images of {height:,} by {width:,} pixels. The limits are the area "
            f"of {MAX_SIDE} by {MAX_SIDE} for one, and {MAX_PIXELS:,} pixels for all. "
            "Lower dataset.image_size, or use a sample of the images."
        )


def check_bytes(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise UqflowError(
            f"{what} is {size / 1e6:,.0f} MB, and the limit is {MAX_BYTES / 1e6:,.0f} MB. "
            "Use a sample of the rows, or fewer columns."
        )
