"""Last-layer Laplace approximation (Daxberger et al. 2021), fitted after training.

The outputs are f = phi W, where phi is the last hidden layer with a 1 appended. With Lambda the
likelihood's Fisher matrix in f, and the prior W ~ N(0, I / tau),

    H = sum_n (phi_n phi_n') kron Lambda_n             the Gauss-Newton matrix
    W ~ N(W_map, (H + tau I)^-1)
    log p(data | tau) = log p(data | W_map) - tau |W_map|^2 / 2 - log det(I + H / tau) / 2

and tau maximises the last line. A large layer takes H = (sum_n phi_n phi_n') kron mean_n Lambda_n.
"""

import math
from typing import NamedTuple

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from uqflow.learning.catalog import LaplaceOptions
from uqflow.learning.contract import Model
from uqflow.learning.layers import mlp, with_bias
from uqflow.learning.likelihoods import Categorical, Gaussian
from uqflow.learning.training.loop import find_mode
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Batch, Diverged, Session
from uqflow.learning.user_network import build_features

ROWS_AT_ONCE = 1024
LOG_TAU_RANGE = (math.log(1e-6), math.log(1e8))


class Curvature(NamedTuple):
    """H = left kron right, in double precision. A full H is `left` alone, with right = [[1]]."""

    left: Tensor
    right: Tensor
    log_likelihood: float


def output_fisher(likelihood: Categorical | Gaussian, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """d and v such that Lambda = diag(d) - v v', which saves an outputs^2 matrix for each row."""
    if isinstance(likelihood, Categorical):
        p = outputs.softmax(-1)
        return p, p
    _, std = likelihood.moments(outputs)
    precision = (likelihood.scale / std).square()
    d = [precision]
    if likelihood.outputs == 2:
        # A variance has the information 1 / (2 variance^2), and softplus has the slope sigmoid.
        d.append((precision * outputs[:, 1].sigmoid()).square() / 2)
    return torch.stack(d, -1), torch.zeros_like(outputs)


def log_occam_factor(tau: float, eigenvalues: Tensor, square_norm: float) -> float:
    """log p(data | tau) - log p(data | W_map), given H's eigenvalues and |W_map|^2."""
    return -(tau * square_norm + (eigenvalues / tau).log1p().sum().item()) / 2


def best_prior_precision(eigenvalues: Tensor, square_norm: float) -> float:
    """The evidence is concave in log tau, so a line search finds its one maximum."""
    search = minimize_scalar(
        lambda log_tau: -log_occam_factor(math.exp(log_tau), eigenvalues, square_norm),
        bounds=LOG_TAU_RANGE,
    )
    return math.exp(search.x)


class LastLayerLaplace(Model):
    """W = W_map + left_basis (stds * E) right_basis', with E standard normal."""

    Options = LaplaceOptions
    left_basis: Tensor
    right_basis: Tensor
    stds: Tensor

    def build(self) -> None:
        *body, outputs = self.widths
        if self.network.module:
            self.features, final = build_features(self.network, self.shape, outputs)
            # The posterior is over a bias too, which the module's own layer may lack.
            self.head = nn.Linear(final.in_features, outputs)
            self.head.load_state_dict({"bias": torch.zeros(outputs)} | final.state_dict())
        else:
            self.features = nn.Sequential(mlp(body, self.activation), self.activation)
            self.head = nn.Linear(body[-1], outputs)
        rows = self.head.in_features + 1
        self.is_full = rows * outputs <= self.options.max_full_weights
        left, right = (rows * outputs, 1) if self.is_full else (rows, outputs)
        self.register_buffer("left_basis", torch.eye(left))
        self.register_buffer("right_basis", torch.eye(right))
        self.register_buffer("stds", torch.zeros(left, right))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.features(x))

    def mode(self) -> Tensor:
        """W_map, whose last row is the bias."""
        return torch.cat([self.head.weight.T, self.head.bias.unsqueeze(0)])

    def draw_weights(self, samples: int, noise: Noise) -> Tensor:
        mode = self.mode()
        e = self.stds * noise.normal(samples, *self.stds.shape)
        offsets = torch.einsum("ij,sjk->sik", self.left_basis, e) @ self.right_basis.T
        return mode + offsets.reshape(samples, *mode.shape)

    def draw(self, x: Tensor, samples: int, noise: Noise) -> Tensor:
        weights = self.draw_weights(samples, noise)
        return torch.einsum("br,sro->sbo", with_bias(self.features(x)), weights)

    def fit(self, session: Session) -> None:
        find_mode(self, session, self, self.options.weight_decay)
        try:
            session.history.append(self.fit_posterior(session.data.train))
        except torch.linalg.LinAlgError:
            raise Diverged(session.budget.steps, "the Gauss-Newton matrix") from None

    @torch.no_grad()
    def fit_posterior(self, data: Batch) -> dict[str, float]:
        """Centre the posterior on the present weights. Returns tau and the log evidence."""
        left, right, log_likelihood = self.curvature(data)
        # In H's eigenbasis tau adds exactly, even to a Kronecker product, and costs no new solve.
        left_values, left_basis = torch.linalg.eigh(left)
        right_values, right_basis = torch.linalg.eigh(right)
        # H is singular under a softmax, and rounding leaves some of those zeros negative.
        eigenvalues = torch.outer(left_values.clamp_min(0), right_values.clamp_min(0))
        square_norm = self.mode().square().sum().item()
        tau = self.options.prior_precision or best_prior_precision(eigenvalues, square_norm)

        stds = (eigenvalues + tau).rsqrt()
        if self.is_full:
            # Eigenvectors of a repeated eigenvalue are arbitrary. The symmetric root is not, so
            # the same noise gives the same draws on any processor.
            left_basis, stds = (left_basis * stds.T) @ left_basis.T, torch.ones_like(stds)
        self.left_basis.copy_(left_basis)
        self.right_basis.copy_(right_basis)
        self.stds.copy_(stds)
        log_evidence = log_likelihood + log_occam_factor(tau, eigenvalues, square_norm)
        return {"prior_precision": tau, "log_evidence": log_evidence}

    @torch.no_grad()
    def curvature(self, data: Batch) -> Curvature:
        """One pass over the data, in memory that does not grow with its rows."""
        mode = self.mode().double()
        left = torch.zeros_like(self.left_basis, dtype=torch.float64)
        right = torch.zeros_like(self.right_basis, dtype=torch.float64)
        log_likelihood, size = 0.0, self.rows_at_once(ROWS_AT_ONCE)
        for x, y in zip(data.x.split(size), data.y.split(size), strict=True):
            phi = with_bias(self.features(x)).double()
            outputs = phi @ mode
            log_likelihood += self.likelihood.log_prob(outputs, y).sum().item()
            d, v = output_fisher(self.likelihood, outputs)
            if self.is_full:
                left += _sum_of_kronecker_products(phi, d, v)
            else:
                left += phi.T @ phi
                right += d.sum(0).diag() - v.T @ v
        right = torch.ones_like(right) if self.is_full else right / len(data.y)
        return Curvature(left, right, log_likelihood)


def _sum_of_kronecker_products(phi: Tensor, d: Tensor, v: Tensor) -> Tensor:
    """sum_n (phi_n phi_n') kron (diag(d_n) - v_n v_n'), by two matrix products."""
    rows, outputs = phi.shape[1], d.shape[1]
    phi_d, phi_v = ((phi.unsqueeze(2) * each.unsqueeze(1)).flatten(1) for each in (d, v))
    total = -(phi_v.T @ phi_v)
    same_output = total.view(rows, outputs, rows, outputs).diagonal(dim1=1, dim2=3)
    same_output += (phi.T @ phi_d).view(rows, rows, outputs)
    return total
