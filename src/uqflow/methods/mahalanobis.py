"""The Mahalanobis score (Lee et al. 2018, equations 1 and 2), on the last features h alone.

    mu_c = the mean of class c's h,  Sigma = mean_n (h_n - mu_(y_n)) (h_n - mu_(y_n))'
    score = min_c (h - mu_c)' Sigma^+ (h - mu_c)

The paper's changes to the input and its sum over layers are tuned on OOD data, and are left out.
"""

import torch
from torch import Tensor

from uqflow.learning.catalog import OodScoreOptions
from uqflow.learning.training.session import Session
from uqflow.methods.post_hoc import OnFeatures

SMALLEST_VARIANCE = 1e-10
"""As a share of the largest. Below it lies only the rounding of single precision."""


class Mahalanobis(OnFeatures):
    Options = OodScoreOptions
    means: Tensor
    whitening: Tensor
    """W such that W W' = Sigma^+."""

    def reserve(self, width: int) -> None:
        self.register_buffer("means", torch.zeros(self.shape.classes, width))
        self.register_buffer("whitening", torch.zeros(width, width))

    def fit_afterwards(self, session: Session) -> None:
        x, y = session.data.train
        sums, squares = (torch.zeros_like(t).double() for t in (self.means, self.whitening))
        for rows, labels in zip(self.batches(x), self.batches(y), strict=True):
            h = self.features(rows).double()
            sums.index_add_(0, labels, h)
            squares.addmm_(h.T, h)
        counts = y.bincount(minlength=self.shape.classes).unsqueeze(1)
        means = sums / counts.clamp_min(1)
        variances, axes = torch.linalg.eigh((squares - means.T @ sums) / len(y))
        varies = variances > SMALLEST_VARIANCE * variances.max().abs()
        self.whitening.copy_(axes * torch.where(varies, variances.rsqrt(), 0))
        # A class without training rows has no mean, so it repeats another's.
        self.means.copy_(torch.where(counts > 0, means, means[counts.argmax()]))

    def ood_score(self, x: Tensor) -> Tensor:
        z, centres = (t.double() @ self.whitening.double() for t in (self.features(x), self.means))
        return torch.cdist(z, centres).amin(1).square()
