"""The gradient loop and its stopping rules, on a model whose one weight is the step count."""

import math
from contextlib import suppress

import pytest
import torch

from fake_gpu import fake_gpu
from tiny_models import Scripted, recipe, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.recipe import Training
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.loop import descend, minimize
from uqflow.learning.training.session import Batch, Diverged, Session, TrainingData
from uqflow.learning.training.stopping import validation_nll
from uqflow.methods.mcd import MonteCarloDropout


def counter():
    model = Scripted(lambda x, samples, noise: model.count.expand(samples, len(x), 1), "regression")
    model.count = torch.nn.Parameter(torch.zeros(()))
    return model


def run(loss_at=float, best_count=0.0, checkpoint=None, **budget):
    """The count that the model is left with, and the history."""
    model = counter()
    batch = Batch(torch.zeros(2, 3), torch.full((2,), best_count))
    session = Session(TrainingData(batch, batch), Training(**budget), 0, checkpoint)

    def update(step):
        model.count.data += 1
        return torch.tensor(loss_at(step))

    descend(model, session, update, {})
    return model.count.item(), session.history


def test_the_whole_budget_is_spent_and_the_history_ends_at_the_last_step():
    count, history = run(steps=501)
    assert count == 501
    assert history[-1] == {"step": 501, "loss": 500.0}
    assert 40 <= len(history) <= 50


def test_training_stops_after_ten_calm_steps_in_a_row():
    # Nine calm steps, a jump at step 11, and calm from there on.
    count, history = run(lambda step: float(step >= 10), steps=1000, tolerance=1e-4)
    assert count == history[-1]["step"] == 21


def test_early_stopping_waits_out_its_patience_and_returns_to_the_best_state():
    count, history = run(best_count=6.0, steps=50, patience=3)
    assert (count, history[-1]["step"]) == (6, 9)


def test_the_best_state_is_kept_when_the_budget_ends_first():
    count, history = run(best_count=6.0, steps=8, patience=3)
    assert (count, history[-1]["step"]) == (6, 8)


@pytest.mark.parametrize("budget", [{"patience": 3}, {"tolerance": 1e-4}], ids=str)
def test_a_resumed_run_stops_where_an_unbroken_one_does(budget, tmp_path, monkeypatch):
    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", "0")
    path, settings = tmp_path / "checkpoint", {"best_count": 6.0, "steps": 50} | budget
    with suppress(Diverged):
        run(
            lambda step: math.nan if step == 7 else 1.0, checkpoint=Checkpoint(path, ""), **settings
        )
    # Repeating any of the first seven steps would now be an error.
    resumed = run(
        lambda step: math.nan if step < 7 else 1.0, checkpoint=Checkpoint(path, ""), **settings
    )
    assert resumed == run(lambda step: 1.0, **settings)


@pytest.mark.parametrize("loss", [math.nan, math.inf, -math.inf])
def test_a_loss_that_is_not_finite_names_its_step_and_a_remedy(loss):
    with pytest.raises(Diverged, match=r"at step 3: the loss .* Lower training\.learning_rate"):
        run(lambda step: loss if step == 2 else 1.0)


@pytest.mark.parametrize("first", [0, 6, 9, 10, 496])
def test_a_device_names_the_first_broken_step_though_it_looks_later(first, tmp_path, monkeypatch):
    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", "0" if first == 6 else "1000")

    def train(interrupt_at):
        def update(step):
            if step == interrupt_at:
                raise KeyboardInterrupt
            return torch.tensor(math.nan if step >= first else 1.0, device=device)

        data, checkpoint = training_data(device=device), Checkpoint(tmp_path / "checkpoint", "")
        descend(counter(), Session(data, Training(steps=500), 0, checkpoint), update, {})

    with fake_gpu() as device, pytest.raises(Diverged, match=f"at step {first + 1}:"):
        with suppress(KeyboardInterrupt):
            train(interrupt_at=8)
        train(interrupt_at=None)


def test_weight_decay_spares_the_noise_level():
    model = counter()
    model.count.data.fill_(1.0)
    model.likelihood.log_std.data.fill_(1.0)
    session = Session(training_data("regression"), Training(steps=1, learning_rate=0.1), seed=0)
    minimize(model, session, lambda step: 0 * model.count, weight_decay=0.3)
    assert model.count.item() == pytest.approx(0.9)
    assert model.likelihood.log_std.item() == pytest.approx(1.0)


def test_validation_scores_the_mean_probability_not_the_mean_log():
    probs = torch.tensor([[[0.8, 0.1, 0.1]], [[0.2, 0.4, 0.4]]])
    model = Scripted(lambda x, samples, noise: probs.log())
    nll = validation_nll(model, Batch(torch.zeros(1, 3), torch.tensor([0])), seed=0)
    assert nll == pytest.approx(-math.log(0.5))


def test_a_weight_broken_by_the_last_update_is_not_returned(monkeypatch):
    monkeypatch.setattr(
        MonteCarloDropout, "fit", lambda model, session: model.layers[1].bias.data.fill_(math.nan)
    )
    with pytest.raises(Diverged, match=r"at step 5: layers\.1\.bias is not finite"):
        fit(recipe("mcd", steps=5), shape(), training_data(), seed=0)


def test_an_implementation_that_is_no_model_is_refused():
    with pytest.raises(UqflowError, match="pathlib:Path must be a subclass of uqflow's Model"):
        build(recipe("pathlib:Path"), shape())
