"""The CDN as its paper writes it, with a weight matrix for every example and sample.

It is the slow twin that tests and benchmarks hold `methods/cdn.py` against, and it shares none
of the shortcuts.
"""

from torch import Tensor

from uqflow.learning.layers import with_bias
from uqflow.learning.training.noise import Noise
from uqflow.methods.cdn import CompoundDensityNetwork, HyperLayer, cap


class ExplicitLayer(HyperLayer):
    def draw(self, h: Tensor, samples: int, noise: Noise) -> Tensor:
        return self.draw_with_kl(h, samples, noise)[0]

    def draw_with_kl(self, h: Tensor, samples: int, noise: Noise) -> tuple[Tensor, Tensor]:
        d, log_a, log_b = self.heads(h)
        log_a, log_b = cap(log_a), cap(log_b)
        a, b = log_a.exp(), log_b.exp()
        r, c = self.v.shape
        m = d.unsqueeze(-1) * self.v
        e = noise.normal(samples, h.shape[-2], r, c)
        w = m + a.sqrt().unsqueeze(-1) * e * b.sqrt().unsqueeze(-2)
        twice_kl = (
            a.sum(-1) * b.sum(-1)
            + m.square().sum((-2, -1))
            - r * c
            - c * log_a.sum(-1)
            - r * log_b.sum(-1)
        )
        return (with_bias(h).unsqueeze(-2) @ w).squeeze(-2), twice_kl / 2


class ExplicitCompoundDensityNetwork(CompoundDensityNetwork):
    layer_type = ExplicitLayer
