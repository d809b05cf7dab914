"""Deep nearest neighbours (Sun et al. 2022).

With z the features scaled to length 1, the score is |z - z_(k)|, where z_(k) is the k-th nearest
of the training rows' z.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from uqflow.core.errors import UqflowError
from uqflow.core.seeds import derive_seed
from uqflow.learning.catalog import KnnOptions
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Session
from uqflow.methods.post_hoc import ROWS_AT_ONCE, OnFeatures

DISTANCES_AT_ONCE = 2**22


class NearestNeighbours(OnFeatures):
    Options = KnnOptions
    bank: Tensor
    """The training rows' z. Its length is the one shape that the data decide."""

    def reserve(self, width: int) -> None:
        self.register_buffer("bank", torch.zeros(0, width))
        self.register_load_state_dict_pre_hook(_make_room)

    def fit(self, session: Session) -> None:
        if self.options.k > (rows := min(session.size, self.options.max_rows)):
            raise UqflowError(f"knn has only {rows:,} rows to search. Lower options.k.")
        super().fit(session)

    def fit_afterwards(self, session: Session) -> None:
        x = session.data.train.x
        order = Noise(derive_seed(session.seed, "bank"), x.device).permutation(len(x))
        batches = order[: self.options.max_rows].split(self.rows_at_once(ROWS_AT_ONCE))
        self.bank = torch.cat([self._directions(x[rows]) for rows in batches])

    def ood_score(self, x: Tensor) -> Tensor:
        # In single precision, the product's rounding would swamp the smaller distances.
        bank, k = self.bank.double(), self.options.k
        parts = self._directions(x).double().split(max(1, DISTANCES_AT_ONCE // len(bank)))
        return torch.cat([torch.cdist(z, bank).topk(k, largest=False)[0][:, -1] for z in parts])

    def _directions(self, x: Tensor) -> Tensor:
        return functional.normalize(self.features(x), dim=1)


def _make_room(model: NearestNeighbours, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    model.bank = model.bank.new_zeros(len(state[f"{prefix}bank"]), model.bank.shape[1])
