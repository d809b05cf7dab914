"""Tiny files in the real data sets' formats, and sources that vouch for them."""

import gzip
import hashlib
import io
import struct
import tarfile
import zipfile

import numpy as np
from PIL import Image

from uqflow.data.image_sets.sources import Source

HTML = b"<!DOCTYPE html><html><body>Sign in to use this network</body></html>"


def sum_of(content):
    return hashlib.sha256(content).hexdigest()


def random_images(count, side=28, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, side, side), dtype=np.uint8)


def idx(array):
    header = struct.pack(f">2xBB{array.ndim}I", 0x08, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "png")
    return file.getvalue()


def tar_gz(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(file.getvalue(), mtime=0)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def source_of(folder, contents):
    """A source without mirrors, whose files have these unpacked contents."""
    sums = {file: sum_of(content) for file, content in contents.items()}
    return Source(folder, folder, sums, ())
