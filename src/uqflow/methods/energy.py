"""The energy score (Liu et al. 2020): E(x) = -T log sum_k exp(logit_k / T)."""

from torch import Tensor

from uqflow.learning.catalog import EnergyOptions
from uqflow.methods.post_hoc import PostHoc


class Energy(PostHoc):
    Options = EnergyOptions

    def ood_score(self, x: Tensor) -> Tensor:
        temperature = self.options.temperature
        return -temperature * (self(x).double() / temperature).logsumexp(-1)
