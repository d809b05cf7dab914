"""A pretrained network from timm, without its classifier. Importing this file imports timm."""

import hashlib
import json
from pathlib import Path
from typing import Any, cast

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from timm.data import create_transform, resolve_model_data_config

from uqflow.core.errors import UqflowError, suggest
from uqflow.data.settings import is_weights_file

EXAMPLE = "resnet18.a1_in1k"
PREPARATION = ("input_size", "interpolation", "mean", "std", "crop_pct", "crop_mode")
HUB_FILES = ("model.safetensors", "pytorch_model.bin")


class FrozenNetwork:
    def __init__(self, backbone: str, revision: str | None = None) -> None:
        """`backbone` is timm's name for it, or a file of weights with that name.

        `revision` is a commit on the hub, and by default its latest.
        """
        self.name, self.revision = backbone, revision
        # Building a network draws its first weights from torch's global generator.
        with torch.random.fork_rng(devices=[]):
            if is_weights_file(backbone):
                self.module = _from_file(Path(backbone)).eval()
            else:
                self.module = _from_hub(backbone.removeprefix("timm/"), revision).eval()
                card = _card(self.module)
                # Without its tag, a name may mean other weights in another version of timm.
                self.name = ".".join(filter(None, (card["architecture"], card.get("tag"))))
                # The hub's cache keeps each file in a folder that is named after its commit.
                fetched = _cached(card.get("hf_hub_id"), revision)
                self.revision = fetched.parent.name if fetched else None
        preparation = {key: resolve_model_data_config(self.module)[key] for key in PREPARATION}
        self.prepare = create_transform(**preparation)
        self.mode = "L" if preparation["input_size"][0] == 1 else "RGB"
        weights = (t for t in self.module.state_dict().values() if t.is_floating_point())
        sums = sorted(hashlib.sha256(each.numpy().tobytes()).hexdigest() for each in weights)
        described = json.dumps([_card(self.module)["architecture"], preparation, sums])
        self.fingerprint = hashlib.sha256(described.encode()).hexdigest()[:16]

    @torch.inference_mode()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Alone, so that its features cannot depend on other images, even by rounding."""
        pixels = self.prepare(Image.fromarray(image).convert(self.mode))
        return self.module(pixels[None]).flatten().numpy()


def _from_hub(name: str, revision: str | None) -> torch.nn.Module:
    if not timm.is_model_pretrained(name):
        raise UqflowError(
            f"timm has no pretrained network called {name!r}. "
            f"{suggest(name, timm.list_pretrained())} A file of weights ends in .safetensors, "
            ".pth, .pt or .bin."
        )
    repository = timm.get_pretrained_cfg_value(name, "hf_hub_id")
    pinned: dict[str, Any] = {"hf_hub_id": f"{repository}@{revision}"} if revision else {}
    # The hub's client goes online even for a file that it has.
    if revision and (file := _cached(repository, revision)):
        pinned = {"file": str(file), "custom_load": False}
    try:
        return timm.create_model(name, True, pretrained_cfg_overlay=pinned, num_classes=0)
    except Exception as error:  # The hub's client has its own errors for each way to be offline.
        cause = str(error).strip().partition("\n")[0]
        at = f" at revision {revision}" if revision else ""
        raise UqflowError(
            f"Cannot fetch the weights of {name} from the Hugging Face hub ({cause}). Go online, "
            f"or download model.safetensors from the hub's {repository}{at} elsewhere, save it as "
            f"{name}.safetensors, and give that file as the backbone. A saved model looks for it "
            "in the current folder."
        ) from error


def _cached(repository: str | None, revision: str | None) -> Path | None:
    """None too for the few networks that timm keeps elsewhere than on the hub."""
    if not repository:
        return None
    found = (try_to_load_from_cache(repository, file, revision=revision) for file in HUB_FILES)
    return next((Path(path) for path in found if isinstance(path, str)), None)


def _from_file(path: Path) -> torch.nn.Module:
    if not path.is_file():
        raise UqflowError(f"There is no file of weights at {path}. Check the path.")
    if not timm.is_model_pretrained(path.stem):
        raise UqflowError(
            f"The name of {path} must say which of timm's networks it is for. Rename it, as in "
            f"{EXAMPLE}{path.suffix}."
        )
    module = timm.create_model(path.stem, num_classes=0)
    try:
        missing, unused = timm.models.load_checkpoint(module, str(path), strict=False)
    except Exception as error:  # Each format has its own errors for a damaged file.
        raise UqflowError(
            f"{path} does not hold the weights of {path.stem} ({type(error).__name__}). Download "
            "it again, or name it after the network that it is for."
        ) from error
    heads = _card(module)["classifier"]
    if misfits := [*missing, *(key for key in unused if not key.startswith(heads))]:
        raise UqflowError(
            f"{path} does not hold the weights of {path.stem}: they differ at {misfits[0]!r}. "
            "Name the file after the network that it is for."
        )
    return module


def _card(module: torch.nn.Module) -> dict[str, Any]:
    return cast(dict[str, Any], module.pretrained_cfg)
