"""Training runs through `fit`, against the loops that one would write in plain PyTorch."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from harness import Comparison, Work, race
from uqflow.learning.catalog import BUILT_IN
from uqflow.learning.layers import with_bias
from uqflow.learning.recipe import Network, Observation, Recipe, Shape, Training
from uqflow.learning.training.fit import fit
from uqflow.learning.training.session import TrainingData
from workloads import IMAGES, PLACES, TOY, cubic, images

HIDDEN, BATCH, MEMBERS, SAMPLES = 100, 200, 5, 3
DECAY, DROPOUT, KL_WEIGHT, RATE = 1e-4, 0.5, 0.1, 1e-3
FACTOR_RATE, INVERSE_INTERVAL, KAPPA = 1e-3, 5, 1e-3
ENSEMBLE_STEPS, TOY_STEPS = 60, 500


def ours(method: str, shape: Shape, data: TrainingData, steps: int, **options: float) -> Work:
    recipe = Recipe(
        method=method,
        implementation=BUILT_IN[method].model,
        options=options,
        network=Network(hidden=(HIDDEN,)),
        training=Training(steps=steps, batch_size=BATCH),
        observation=Observation(),
    )
    return lambda: fit(recipe, shape, data, seed=0)


def plain_ensemble(data: TrainingData) -> None:
    x, y = data.train
    for _ in range(MEMBERS):
        layers = nn.Linear(IMAGES.inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, IMAGES.classes)
        network = nn.Sequential(*layers).to(x.device)
        optimizer = torch.optim.Adam(network.parameters(), weight_decay=DECAY)
        batches: list[torch.Tensor] = []
        for _ in range(ENSEMBLE_STEPS):
            batches = batches or list(torch.randperm(len(x), device=x.device).split(BATCH))
            rows = batches.pop(0)
            optimizer.zero_grad()
            functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()


def plain_dropout(data: TrainingData) -> None:
    x, y = data.train
    y = (y - y.mean()) / y.std()
    first, second = nn.Linear(1, HIDDEN).to(x.device), nn.Linear(HIDDEN, 1).to(x.device)
    log_std = torch.zeros((), device=x.device, requires_grad=True)
    decayed = {"params": [*first.parameters(), *second.parameters()], "weight_decay": DECAY}
    optimizer = torch.optim.Adam([decayed, {"params": [log_std]}])
    for _ in range(TOY_STEPS):
        hidden = functional.dropout(first(x).relu().expand(SAMPLES, -1, -1), DROPOUT)
        error = (second(hidden).squeeze(-1) - y) / log_std.exp()
        optimizer.zero_grad()
        (error.square().mean() / 2 + log_std).backward()
        optimizer.step()


def toy_weights(x: Tensor) -> list[Tensor]:
    """Each with its bias as a last row."""
    return [torch.randn(n + 1, c, device=x.device) / n**0.5 for n, c in ((1, HIDDEN), (HIDDEN, 1))]


def plain_mean_field(data: TrainingData) -> None:
    x, y = data.train
    y = (y - y.mean()) / y.std()
    means = [mean.requires_grad_() for mean in toy_weights(x)]
    log_stds = [torch.full_like(mean, -4.6).requires_grad_() for mean in means]
    log_noise = torch.zeros((), device=x.device, requires_grad=True)
    optimizer = torch.optim.Adam([*means, *log_stds, log_noise])
    for _ in range(TOY_STEPS):
        h, kl = x, 0
        for depth, (mean, log_std) in enumerate(zip(means, log_stds, strict=True)):
            h, variance = with_bias(h.relu() if depth else h), (2 * log_std).exp()
            eps = torch.randn(SAMPLES, len(x), mean.shape[1], device=x.device)
            h = h @ mean + (h.square() @ variance).sqrt() * eps
            kl = kl + ((variance + mean.square()) / 2 - log_std).sum()
        error = (h.squeeze(-1) - y) / log_noise.exp()
        optimizer.zero_grad()
        (error.square().mean() / 2 + log_noise + KL_WEIGHT * kl / len(x)).backward()
        optimizer.step()


def plain_kfac(data: TrainingData) -> None:
    x, y = data.train
    y, means, gamma = ((y - y.mean()) / y.std()).unsqueeze(1), toy_weights(x), KL_WEIGHT / len(x)
    factors = [[torch.eye(n, device=x.device) for n in mean.shape] for mean in means]
    inverses = [[factor.clone() for factor in pair] for pair in factors]
    roots, variance = [[0 * a, g.clone()] for a, g in factors], x.new_ones(())
    for step in range(TOY_STEPS):
        h, weights, inputs, outputs = x.expand(SAMPLES, -1, -1), [], [], []
        for mean, (rows, columns) in zip(means, roots, strict=True):
            eps = torch.randn(SAMPLES, *mean.shape, device=x.device)
            weights.append((mean + gamma**0.5 * rows @ eps @ columns.T).requires_grad_())
            inputs.append(with_bias(h.relu() if outputs else h))
            outputs.append(h := inputs[-1] @ weights[-1])
        imagined = h.detach() + variance.sqrt() * torch.randn_like(h)
        misfit = (h - imagined).square().sum() / (2 * variance)
        scores = torch.autograd.grad(misfit, outputs, retain_graph=True)
        square_error = (h - y).square().mean()
        slopes = torch.autograd.grad(square_error / (2 * variance), weights)
        with torch.no_grad():
            for pair, *sides in zip(factors, inputs, scores, strict=True):
                for factor, side in zip(pair, sides, strict=True):
                    rows = side.flatten(0, 1)
                    factor.lerp_(rows.T @ rows / len(rows), FACTOR_RATE)
            slopes = [g.sum(0) + gamma * w.mean(0) for g, w in zip(slopes, weights, strict=True)]
            moves = [a @ slope @ g for slope, (a, g) in zip(slopes, inverses, strict=True)]
            length = sum((slope * move).sum() for slope, move in zip(slopes, moves, strict=True))
            nu = (KAPPA / (RATE**2 * length)).sqrt().clamp_max(1)
            means = [mean - RATE * nu * move for mean, move in zip(means, moves, strict=True)]
            variance = variance.lerp(square_error, RATE)
            if (step + 1) % INVERSE_INTERVAL == 0:
                inverses = [damped_inverses(*pair, gamma) for pair in factors]
                roots = [list(map(torch.linalg.cholesky, pair)) for pair in inverses]


def damped_inverses(a: Tensor, g: Tensor, gamma: float) -> list[Tensor]:
    pi = (a.diagonal().mean() / g.diagonal().mean()).sqrt()
    return [
        torch.linalg.inv(factor + share * gamma**0.5 * torch.eye(len(factor), device=a.device))
        for factor, share in ((a, pi), (g, 1 / pi))
    ]


def measure() -> Iterator[Comparison]:
    ensemble = {"members": MEMBERS, "adversarial": 0, "weight_decay": DECAY}
    dropout = {"samples": SAMPLES, "dropout": DROPOUT, "weight_decay": DECAY}
    tempered = {"samples": SAMPLES, "kl_weight": KL_WEIGHT}
    for place in PLACES:
        digits, toy = (IMAGES, images(place), ENSEMBLE_STEPS), (TOY, cubic(place), TOY_STEPS)
        for subject, method, options, (shape, data, steps), plain in (
            (f"Plain ensemble of {MEMBERS} on MNIST", "ensemble", ensemble, digits, plain_ensemble),
            ("MC dropout on the cubic toy", "mcd", dropout, toy, plain_dropout),
            ("Mean-field VI on the cubic toy", "vi", tempered, toy, plain_mean_field),
            ("Noisy K-FAC on the cubic toy", "kfac", tempered, toy, plain_kfac),
        ):
            works = ours(method, shape, data, steps, **options), partial(plain, data)
            for work in works:
                work()  # The first use loads our kernels, or torch's compiler.
            rates = (steps * rate for rate in race(*works, clock=place.clock))
            yield Comparison(subject + place.suffix, "A plain PyTorch loop", "steps/s", *rates)
