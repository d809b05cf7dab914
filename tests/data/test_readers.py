import gzip
import hashlib
import logging

import pytest
from numpy.testing import assert_array_equal

from data.raw_files import HTML, idx, png, random_images, sum_of, tar_gz, zipped
from uqflow.data.image_sets.archives import BadContent, read_checked
from uqflow.data.image_sets.sources import IDX_FILES, NOTMNIST_ARCHIVE_SUMS, NOTMNIST_FILE

IMAGES_FILE, LABELS_FILE = IDX_FILES[:2]
IMAGES = random_images(3, side=4)
ROWS = IMAGES.reshape(3, 16)
PIXEL_SUM = sum_of(IMAGES.tobytes())
# Stored out of order. By class and then by byte, "Z" comes before "a".
LETTERS = {
    "notMNIST_small/B/A.png": png(IMAGES[2]),
    "notMNIST_small/A/a.png": png(IMAGES[1]),
    "notMNIST_small/A/Z.png": png(IMAGES[0]),
}

each_archive = pytest.mark.parametrize("pack", [tar_gz, zipped])


def read_letters(content):
    return read_checked(NOTMNIST_FILE, content, PIXEL_SUM)


@pytest.mark.parametrize(
    "pack",
    [bytes, gzip.compress, lambda content: gzip.compress(content, compresslevel=1, mtime=1)],
    ids=["plain", "gzip", "other gzip header"],
)
def test_idx_images_become_rows_of_pixels_however_they_are_packed(pack):
    content = idx(IMAGES)
    assert_array_equal(read_checked(IMAGES_FILE, pack(content), sum_of(content)), ROWS, strict=True)


def test_idx_labels_become_a_vector():
    content = b"\x00\x00\x08\x01" + b"\x00\x00\x00\x03" + b"\x07\x00\x09"
    assert read_checked(LABELS_FILE, content, sum_of(content)).tolist() == [7, 0, 9]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(gzip.compress(idx(IMAGES))[:-10], "is cut short", id="truncated gzip"),
        pytest.param(idx(IMAGES)[:-1], "recorded content", id="truncated plain"),
        pytest.param(gzip.compress(idx(IMAGES ^ 1)), "recorded content", id="other pixels"),
        pytest.param(HTML, "recorded content", id="web page"),
        pytest.param(b"", "recorded content", id="empty"),
    ],
)
def test_a_wrong_idx_file_is_refused(content, reason):
    with pytest.raises(BadContent, match=reason):
        read_checked(IMAGES_FILE, content, sum_of(idx(IMAGES)))


@each_archive
def test_letters_come_in_the_byte_order_of_class_and_name(pack):
    assert_array_equal(read_letters(pack(LETTERS)), ROWS, strict=True)


@each_archive
def test_empty_pngs_are_skipped_and_counted(pack, caplog):
    caplog.set_level(logging.INFO)
    empty = {"notMNIST_small/A/empty.png": b"", "notMNIST_small/F/empty.png": b""}
    assert_array_equal(read_letters(pack(LETTERS | empty)), ROWS)
    assert caplog.messages == ["Read 3 images and skipped 2 empty files"]


@each_archive
def test_a_repack_may_add_folders_and_stray_files(pack):
    moved = {f"copy/{name}": content for name, content in LETTERS.items()}
    strays = {"copy/": b"", "copy/README": b"Letters", "__MACOSX/A/._a.png": b"metadata"}
    assert_array_equal(read_letters(pack(strays | moved)), ROWS)


@pytest.mark.parametrize("algorithm", NOTMNIST_ARCHIVE_SUMS)
def test_a_recorded_archive_needs_no_matching_pixel_sum(algorithm, monkeypatch):
    archive = tar_gz(LETTERS)
    known_sum = hashlib.new(algorithm, archive, usedforsecurity=False).hexdigest()
    monkeypatch.setitem(NOTMNIST_ARCHIVE_SUMS, algorithm, known_sum)
    assert_array_equal(read_checked(NOTMNIST_FILE, archive, "another sum"), ROWS)


@each_archive
@pytest.mark.parametrize(
    "members",
    [
        pytest.param(dict(list(LETTERS.items())[:2]), id="an image short"),
        pytest.param(LETTERS | {"notMNIST_small/B/A.png": png(IMAGES[0])}, id="another image"),
        pytest.param(LETTERS | {"notMNIST_small/B/A.png": HTML}, id="not an image"),
        pytest.param({}, id="no images"),
    ],
)
def test_an_archive_of_other_letters_is_refused(pack, members):
    with pytest.raises(BadContent):
        read_letters(pack(members))


@pytest.mark.parametrize("content", [HTML, b""], ids=["web page", "empty"])
def test_what_is_no_archive_is_refused_in_one_line(content):
    with pytest.raises(BadContent, match=r"\A.*not the right kind of file.*\Z"):
        read_letters(content)


@pytest.mark.parametrize(
    ("intact", "pack"),
    [
        pytest.param(tar_gz(LETTERS), bytes, id="tar.gz"),
        pytest.param(zipped(LETTERS), bytes, id="zip"),
        pytest.param(
            png(IMAGES[2]), lambda image: zipped(LETTERS | {"B/A.png": image}), id="one png"
        ),
    ],
)
def test_damage_at_any_byte_is_refused_or_leaves_the_pixels_right(intact, pack):
    for at, byte in enumerate(intact):
        flips = [intact[:at] + bytes([byte ^ bits]) + intact[at + 1 :] for bits in (0x01, 0xFF)]
        for damaged in (intact[:at], *flips):
            try:
                rows = read_letters(pack(damaged))
            except BadContent:
                continue
            assert_array_equal(rows, ROWS)
