"""Tell a file's format from its first bytes, and take a table out of an archive."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from uqflow.core.errors import UqflowError
from uqflow.data.reading import limits
from uqflow.data.reading.cells import listed

_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "tar": rb".{257}ustar(?:\x0000|  \0)",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    # A text file may start with a column named PAR1, but then no binary field follows.
    "Parquet": rb"PAR1[\0-\x08\x0e-\x1f]",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIBRARY",
    "JSON": rb'(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*(?:\[[\s\0]*)?\{[\s\0]*"',
}
_AS_CSV = ", which uqflow does not read. Save the table as CSV or Parquet"
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or CSV",
    rb"\x93NUMPY": "a single NumPy array. Save it with numpy.savez(path, X=X, y=y)",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "one image. Give the folder that holds it",
    rb"7z\xbc\xaf": "a 7z archive. Unpack it first",
    rb"Rar!\x1a": "a RAR archive. Unpack it first",
    rb"\x80[\x02-\x05]": f"a Python pickle, which can run code and{_AS_CSV[1:]}",
    rb"%PDF": f"a PDF{_AS_CSV}",
    rb"\$FL[23]@|.{40}ASCII SPSS PORT": f"an SPSS file{_AS_CSV}",
    rb"RD[ABX][23]\n|X\n\0\0\0": f"an R data file (RDS or RData){_AS_CSV}",
    rb"HEADER RECORD\*{7}LIBV8|\*\*COMPRESSED\*\*": f"a SAS V8 or CPORT transport file{_AS_CSV}",
    rb"SQLite format 3\0": f"an SQLite database{_AS_CSV}",
    rb".{8}DUCK.\0": f"a DuckDB database{_AS_CSV}",
    rb"\0\x01\0\0Standard ": f"an Access database{_AS_CSV}",
    rb"MATLAB \d\.\d MAT-file": f"a MATLAB file{_AS_CSV}",
    rb"\x89HDF|CDF[\x01\x02\x05]": f"an HDF5 or NetCDF file{_AS_CSV}",
    rb"ARROW1\0|FEA1\0": f"a Feather or Arrow file{_AS_CSV}",
    rb"ORC.{0,20}\0": f"an ORC file{_AS_CSV}",
    rb"Obj\x01": f"an Avro file{_AS_CSV}",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)[ >]": f"XML or HTML{_AS_CSV}",
    rb"(?i)(?:%[^\n]*\n|\s)*@relation\s": f"an ARFF file{_AS_CSV}",
}
# These have no sure signature, and splitting text at commas would give nonsense, not an error.
_NOT_READ_BY_SUFFIX = {
    "json": "JSON that is no list of records",
    "jsonl": "JSON that is no list of records",
    "xml": "XML",
    "html": "HTML",
    "htm": "HTML",
    "arff": "an ARFF file",
    "yaml": "YAML",
    "yml": "YAML",
    "dbf": "a dBase file",
    "pkl": "a Python pickle",
    "pickle": "a Python pickle",
    "joblib": "a Python pickle",
    "rds": "an R data file (RDS)",
}
_NOT_READ_BY_MEMBER = {
    "content.xml": "an OpenDocument file",
    "workbook.bin": "a binary Excel file (xlsb)",
    "document.xml": "a Word document",
    "Document.iwa": "an Apple Numbers file",
    "data.pkl": "a PyTorch pickle",
}
_STREAMS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "Zstandard": lambda file: pa.CompressedInputStream(file, "zstd"),
}
PACKED = (*_STREAMS, "tar", "zip")


def format_of(content: bytes, name: str) -> str:
    """The name of a format that is read. Any other that is known is refused by its name."""
    start = content[:4096]
    for signature, what in _NOT_READ.items():
        if re.match(signature, start, re.DOTALL):
            raise UqflowError(f"The file is {what}.")
    for kind, signature in _READ.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    if start and (known := _NOT_READ_BY_SUFFIX.get(PurePath(name).suffix[1:].lower())):
        raise UqflowError(f"The file is {known}{_AS_CSV}.")
    return "text"


def kind_of_zip(content: bytes) -> str:
    """Workbooks and NPZ files are zip archives too, told apart by what they hold."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        limits.check_bytes(sum(each.file_size for each in archive.infolist()), "Unpacked, the file")
    if "xl/workbook.xml" in names:
        return "xlsx"
    for name in names:
        if known := _NOT_READ_BY_MEMBER.get(PurePath(name).name):
            raise UqflowError(f"The file is {known}{_AS_CSV}.")
    return "NPZ" if names and all(name.endswith(".npy") for name in names) else "zip"


def unpacked(content: bytes, name: str, kind: str) -> tuple[bytes, str]:
    """The one file inside, and its name. Nothing is written to disk."""
    file = io.BytesIO(content)
    if kind == "zip":
        with zipfile.ZipFile(file) as archive:
            name = _only_file([each for each in archive.namelist() if not each.endswith("/")])
            return _within_limit(archive.open(name)), name
    if kind == "tar":
        with tarfile.open(fileobj=file, mode="r:") as tar:
            name = _only_file([each.name for each in tar if each.isfile()])
            return _within_limit(tar.extractfile(name)), name
    return _within_limit(_STREAMS[kind](file)), PurePath(name).stem


def _only_file(names: list[str]) -> str:
    # macOS adds hidden files to an archive.
    names = [name for name in names if not PurePath(name).name.startswith(".")]
    if len(names) != 1:
        raise UqflowError(
            f"The archive holds {listed(names) or 'nothing'}, and not one table. Unpack it, and "
            "give the file or the folder that you mean."
        )
    return names[0]


def _within_limit(stream: Any) -> bytes:
    """A stream does not say how long it is, so reading stops just past the limit."""
    with stream:
        content: bytes = stream.read(limits.MAX_BYTES + 1)
    if len(content) > limits.MAX_BYTES:
        raise UqflowError(
            f"Unpacked, the file is larger than {limits.MAX_BYTES / 1e6:,.0f} MB, which is the "
            "limit. Use a sample of the rows, or fewer columns."
        )
    return content
