"""A dataset file's splits as tensors on a device."""

import torch

from uqflow.data.dataset import Dataset
from uqflow.training.session import Batch


def inputs(dataset: Dataset, split: str, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(dataset.x(split)).to(device)


def labelled(dataset: Dataset, split: str, device: torch.device) -> Batch:
    return Batch(inputs(dataset, split, device), torch.from_numpy(dataset.y(split)).to(device))
