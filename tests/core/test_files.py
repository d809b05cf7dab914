import errno
import os

import pytest

from uqflow.core.errors import UqflowError
from uqflow.core.files import atomic, sha256, write_bytes, write_json, write_text


@pytest.fixture
def old_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    return path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_reader_sees_the_old_file_until_the_new_one_is_whole(old_file):
    with atomic(old_file) as scratch:
        scratch.write_text("new")
        assert old_file.read_text() == "old"
    assert contents(old_file.parent) == {"result.txt": "new"}


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_an_interrupted_write_leaves_only_the_old_file(old_file, error):
    with pytest.raises(error), atomic(old_file) as scratch:
        scratch.write_text("ne")
        raise error
    assert contents(old_file.parent) == {"result.txt": "old"}


def test_a_disk_that_turns_out_full_on_syncing_is_explained(old_file, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(UqflowError, match=r"Cannot write .*result\.txt: No space left on device"):
        write_text(old_file, "new")
    assert contents(old_file.parent) == {"result.txt": "old"}


def test_two_processes_may_write_one_file_at_once(old_file, monkeypatch):
    with atomic(old_file) as scratch:
        scratch.write_text("slower")
        with monkeypatch.context() as other_process:
            other_process.setattr(os, "getpid", lambda: 0)
            write_text(old_file, "faster")
    assert contents(old_file.parent) == {"result.txt": "slower"}


def test_missing_folders_are_made(tmp_path):
    write_bytes(tmp_path / "a/b/file", b"content")
    assert (tmp_path / "a/b/file").read_bytes() == b"content"


def test_a_file_in_place_of_a_folder_is_explained(old_file):
    with pytest.raises(UqflowError, match=r"Cannot write .*result\.txt/inside"):
        write_text(old_file / "inside", "new")


def test_json_is_readable_utf8_with_a_final_newline(tmp_path):
    write_json(tmp_path / "file.json", {"λ": 1e-5})
    assert (tmp_path / "file.json").read_bytes() == '{\n  "λ": 1e-05\n}\n'.encode()


def test_json_refuses_nan(old_file):
    with pytest.raises(ValueError, match="not JSON compliant"):
        write_json(old_file, {"loss": float("nan")})
    assert contents(old_file.parent) == {"result.txt": "old"}


def test_sha256_gives_the_standards_example(tmp_path):
    write_text(tmp_path / "file", "abc")
    assert sha256(tmp_path / "file") == (
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    )
