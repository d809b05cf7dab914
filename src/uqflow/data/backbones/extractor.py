"""Passing each image through a backbone once."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.core.progress import LoggedBar
from uqflow.data.columns.schema import Backbone
from uqflow.data.dataset import save_arrays
from uqflow.data.settings import is_weights_file

NETWORK = "uqflow.data.backbones.network:FrozenNetwork"
"""It is imported by name, so that installing timm changes no other job's digest."""
SAVED_AT_ONCE = 256
KEPT_NETWORKS = 4


def require_timm() -> None:
    if find_spec("timm") is None:
        raise UqflowError(
            "A backbone needs timm, which is not installed. Install uqflow with its extra "
            "`backbone`, as in: pip install 'uqflow[backbone]'"
        )


class Extractor:
    """The cache goes by the weights and the pixels, so any run, or any seed, may share it."""

    def __init__(
        self, backbone: str | Backbone, cache: Path | None = None, logs: bool = False
    ) -> None:
        """`backbone` is a name, a file of weights, or what a saved model was trained on.

        With `logs`, progress goes to the log, and not to the terminal.
        """
        network = _network(backbone) if isinstance(backbone, str) else _trained_on(backbone)
        self.network, self.logs = network, logs
        self.backbone = Backbone(
            name=network.name, fingerprint=network.fingerprint, revision=network.revision
        )
        self.folder = cache and cache / self.backbone.fingerprint
        self.known: dict[str, np.ndarray] = {}
        for path in sorted(self.folder.glob("[!.]*.npz")) if self.folder else ():
            # What a damaged file held is computed again.
            with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as saved:
                self.known |= zip(saved["images"].tolist(), saved["features"], strict=True)

    def features(self, images: Iterable[np.ndarray], count: int) -> np.ndarray:
        """(count, features), from bytes of shape (height, width) or (height, width, 3)."""
        what = f"images through {Path(self.backbone.name).name}"
        bar = LoggedBar if self.logs else _terminal_bar
        pending, rows = iter(bar(images, what, total=count)), list[np.ndarray]()
        for _ in range(0, count, SAVED_AT_ONCE):
            rows += self._saving(islice(pending, SAVED_AT_ONCE))
        return np.stack(rows)

    def _saving(self, images: Iterator[np.ndarray]) -> list[np.ndarray]:
        rows, new = [], {}
        for image in images:
            key = hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()
            if key not in self.known:
                self.known[key] = new[key] = self._checked(self.network(image))
            rows.append(self.known[key])
        if new and self.folder:
            name = hashlib.sha256("".join(new).encode()).hexdigest()[:16]
            arrays = {"images": np.array([*new]), "features": np.stack([*new.values()])}
            save_arrays(self.folder / f"{name}.npz", arrays)
        return rows

    def _checked(self, features: np.ndarray) -> np.ndarray:
        if not np.isfinite(features).all():
            raise UqflowError(
                f"{self.backbone.name} gives features that are not finite. Use other weights."
            )
        return features


def _network(name: str, revision: str | None = None) -> Any:
    require_timm()
    return resolve(NETWORK)(str(Path(name).absolute()) if is_weights_file(name) else name, revision)


@lru_cache(maxsize=KEPT_NETWORKS)
def _trained_on(backbone: Backbone) -> Any:
    name, file = backbone.name, Path(backbone.name)
    if is_weights_file(name):
        if not file.is_file() and not Path(name := file.name).is_file():
            raise UqflowError(
                f"This model reads images through the weights in {file}, which is gone. Put that "
                "file there, or in the current folder."
            )
    elif Path(by_hand := f"{file.name}.safetensors").is_file():
        with suppress(UqflowError):
            if (network := _network(by_hand)).fingerprint == backbone.fingerprint:
                return network
    network = _network(name, backbone.revision)
    if network.fingerprint != backbone.fingerprint:
        raise UqflowError(
            f"The weights of {name} are not those that this model was trained on. Restore "
            "them, or train it again."
        )
    return network


def _terminal_bar(items: Iterable[Any], what: str, total: int) -> Iterable[Any]:
    return tqdm(items, what, total, leave=False, delay=2, unit="image")
