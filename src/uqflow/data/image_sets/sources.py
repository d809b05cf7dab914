"""One record for each image set: its name in print, and its files or the function that makes it.

A dataset's spec holds the content of each set that it uses, so this file is left out of the code's
digest, and a new record rebuilds no other set.
"""

from dataclasses import dataclass
from pathlib import Path

IDX_FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
NOTMNIST_FILE = "notMNIST_small.tar.gz"
NOTMNIST_ARCHIVE_SUMS = {
    "sha256": "76b2ef7ccc56452964780569db37b279c9cbe1bf442c3b38be784752683b3cec",
    "md5": "3de91fb69221d9c2d5c57387101ebc6c",  # Zenodo's zip
}


@dataclass(frozen=True)
class Source:
    """Ten classes of 28 x 28 images in MNIST's four files, or notMNIST's unlabelled archive."""

    label: str
    folder: str
    content_sums: dict[str, str]
    """SHA-256 of each file's content once unpacked: honest copies differ in their packaging."""
    mirrors: tuple[str, ...]
    """A URL that ends in a slash is a folder of files."""
    torchvision_name: str | None = None
    """torchvision's mirrors for this class are tried first, and its folder layout is searched."""
    system_folder: str | None = None

    @property
    def labelled(self) -> bool:
        return IDX_FILES[1] in self.content_sums

    @property
    def content(self) -> object:
        return self.content_sums

    def find(self, file: str, data_dir: Path) -> Path | None:
        folders = [data_dir / self.folder]
        if self.torchvision_name:
            folders.append(data_dir / self.torchvision_name / "raw")
        if self.system_folder:
            folders.append(Path(self.system_folder))
        names = (file, file.replace(".tar.gz", ".zip").removesuffix(".gz"))
        return next((f / name for f in folders for name in names if (f / name).is_file()), None)


@dataclass(frozen=True)
class StandIn:
    label: str
    content: str
    """The function of stand_ins.py that makes it."""
    labelled: bool = False


def _idx_sums(*sums: str) -> dict[str, str]:
    return dict(zip(IDX_FILES, sums, strict=True))


SOURCES = {
    "mnist": Source(
        "MNIST",
        "mnist",
        _idx_sums(
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ),
        (
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
            "https://raw.githubusercontent.com/fgnt/mnist/master/",
        ),
        "MNIST",
    ),
    "fashion": Source(
        "Fashion-MNIST",
        "fashion-mnist",
        _idx_sums(
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ),
        ("https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",),
        "FashionMNIST",
        "/usr/share/datasets/fashion-mnist",
    ),
    "notmnist": Source(
        "notMNIST",
        "notmnist",
        # Of the pixels: bytes, 18724 x 28 x 28, in the byte order of class and file name.
        {NOTMNIST_FILE: "684045a54aeca0b807dae5e3039613aa8a3a8b35c33d412ce14e920d8fa2a77f"},
        (
            "http://yaroslavvb.com/upload/notMNIST/",
            "http://commondatastorage.googleapis.com/books1000/",
            "https://zenodo.org/record/8274268/files/notMNIST_small.zip",
        ),
    ),
}
STAND_INS = {
    "demo_digits": StandIn("Stand-in digits", "digits", labelled=True),
    "demo_letters": StandIn("Stand-in letters", "letters"),
    "demo_patches": StandIn("Stand-in patches", "patches"),
}
IMAGE_SETS: dict[str, Source | StandIn] = {**SOURCES, **STAND_INS}
