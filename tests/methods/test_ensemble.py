from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from tiny_models import noise, recipe, shape, training_data
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.session import Session

MEMBERS, STEPS, DECAY = 3, 10, 0.01


def train_alone(start, member, session, eps):
    """One member as the paper trains it, from the ensemble's start and on its own batches."""
    parameters = [
        tensor[member].detach().double().requires_grad_()
        for tensor in (*start.weights, *start.biases)
    ]
    w1, w2, b1, b2 = parameters
    optimizer = torch.optim.Adam(parameters, session.budget.learning_rate, weight_decay=DECAY)

    def network(x):
        return (x @ w1 + b1).tanh() @ w2 + b2

    for step in range(STEPS):
        x, y = (tensor[session.rows(step, member)] for tensor in session.data.train)
        loss = functional.cross_entropy(network(x.requires_grad_()), y)
        if eps is not None:
            (gradient,) = torch.autograd.grad(loss, x, retain_graph=True)
            loss = loss + functional.cross_entropy(network(x + eps * gradient.sign()), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


@pytest.mark.parametrize(
    ("adversarial", "bounds"),
    [(0, None), (0.05, (-4.0, 6.0)), (0.05, None)],
    ids=["plain", "adversarial-in-a-stated-range", "adversarial-in-the-datas-range"],
)
def test_members_end_as_if_each_had_been_trained_alone(adversarial, bounds):
    options = {"members": MEMBERS, "weight_decay": DECAY, "adversarial": adversarial}
    settings = recipe("ensemble", options, steps=STEPS)
    data = replace(training_data(dtype=torch.float64), bounds=bounds)
    x = data.train.x
    eps = None if not adversarial else 0.5 if bounds else 0.05 * (x.amax(0) - x.amin(0))

    start, session = build(settings, shape(), seed=0), Session(data, settings.training, seed=0)
    alone = torch.stack([train_alone(start, member, session, eps)(x) for member in range(MEMBERS)])
    together = fit(settings, shape(), data, seed=0).model.draw(x, 1, noise())
    torch.testing.assert_close(together, alone)


def test_members_start_apart():
    model = build(recipe("ensemble"), shape())
    outputs = model.draw(training_data().train.x, 1, noise())
    assert len(outputs.unique(dim=0)) == 5
