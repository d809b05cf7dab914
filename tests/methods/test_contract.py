"""What every registered method must do, for each task that it supports."""

import inspect
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
import torch

import tiny_models
from fake_gpu import fake_gpu
from tiny_models import CLASSES, NOISE_STD, examples, fingerprint, shape, training_data
from uqflow.core.lazy import resolve
from uqflow.learning.attacks import Attacker
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.prediction import predict
from uqflow.learning.recipe import Attacks
from uqflow.learning.stored_networks import load_model, save_model
from uqflow.learning.training.checkpoint import Checkpoint, portable
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.noise import Noise
from uqflow.learning.training.session import Diverged, Session

SHORT, LONG = 8, 200
SNAPSHOTS = {"hybrid": {"m_steps": 2, "snapshot_rounds": [1]}}
COMPONENTS = {"ensemble": 5} | dict.fromkeys(
    ("map", "temperature", "energy", "knn", "mahalanobis"), 1
)
"""The finite mixtures, which give each of their components once however many draws are asked."""
OWN_REGRESSION = ("hybrid", "hybrid_gp", "kfac", "laplace", "sngp")
"""The methods that have code for regression besides their likelihood's."""
LONGER = {"cdn_bayes": 600}
LONG_OPTIONS = {
    "cdn_bayes": {"hyper_hidden": 10, "kl_weight": 0.1},
    "hybrid_gp": {"features": 64, "m_steps": 50, "warmup": 50},
    "kfac": {"factor_interval": 1, "inverse_interval": 10, "factor_rate": 0.05},
}

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no CUDA GPU")


@dataclass(frozen=True)
class Case:
    method: str
    task: str

    def __str__(self):
        return f"{self.method}-{self.task}"

    def fit_briefly(self, seed=0, checkpoint=None, device="cpu", steps=SHORT, **settings):
        options = NETWORKS[self.method].brief_options | SNAPSHOTS.get(self.method, {})
        # Two batches an epoch, and early stopping on, so that their state is in play too.
        recipe = tiny_models.recipe(self.method, options, steps=steps, patience=SHORT, **settings)
        data = training_data(self.task, rows=64, device=device)
        return fit(recipe, shape(self.task), data, seed, checkpoint)

    def fit_fully(self, device="cpu"):
        options = LONG_OPTIONS.get(self.method)
        steps = LONGER.get(self.method, LONG)
        recipe = tiny_models.recipe(self.method, options, (8,), "relu", steps=steps)
        return fit(recipe, shape(self.task), training_data(self.task, device=device), seed=0)

    def held_out(self, rows):
        return examples(self.task, rows, seed=9)


CASES = [Case(name, task) for name, record in NETWORKS.items() for task in record.options.tasks]
fitted_briefly = cache(Case.fit_briefly)


@pytest.fixture(params=CASES, ids=str)
def case(request):
    return request.param


@pytest.fixture
def model(case):
    return fitted_briefly(case).model


def assert_solves_the_problem(case, model):
    x, y = case.held_out(300)
    summaries = predict(model, x, y, draws=30, seed=0)
    if case.task == "classification":
        assert np.mean(summaries["log_probs"].argmax(1) == y.numpy()) > 0.97
        assert summaries["log_probs"][np.arange(len(y)), y].mean() > math.log(0.75)
    else:
        # Guessing the mean gives an error of 7 noise STDs and a log density of -2.7.
        assert np.sqrt(np.mean((summaries["mean"] - y.numpy()) ** 2)) < 2.5 * NOISE_STD
        assert summaries["log_density"].mean() > -2.0


def test_learns_an_easy_problem(case):
    assert_solves_the_problem(case, case.fit_fully().model)


def test_draws_are_samples_by_batch_by_outputs(case, model):
    x = case.held_out(7).x
    few, more = (model.draw(x, samples, Noise(0)) for samples in (1, 4))
    assert few.shape[1:] == more.shape[1:] == (7, CLASSES if case.task == "classification" else 1)
    components = COMPONENTS.get(case.method)
    assert (len(few), len(more)) == ((components, components) if components else (1, 4))
    assert len(more) == 1 or not torch.equal(more, more[:1].expand_as(more)), "All draws are one."
    assert more.dtype == x.dtype


def test_draws_are_differentiable_in_their_own_row_alone(case, model):
    x = case.held_out(3).x.requires_grad_()
    (gradient,) = torch.autograd.grad(model.draw(x, 4, Noise(0))[:, 1, 0].sum(), x)
    assert gradient.isfinite().all()
    assert gradient.any(1).tolist() == [False, True, False]


def test_draws_depend_on_the_given_noise_alone(case, model):
    x = case.held_out(3).x
    assert torch.equal(model.draw(x, 4, Noise(0)), model.draw(x, 4, Noise(0)))


def test_with_shared_noise_a_prediction_does_not_depend_on_the_other_rows(case, model):
    x = case.held_out(5).x
    together = predict(model, x, None, draws=4, seed=0, shared_noise=True)
    alone = predict(model, x[3:4], None, draws=4, seed=0, shared_noise=True)
    for name, values in alone.items():
        np.testing.assert_allclose(values, together[name][3:4], rtol=1e-4, atol=1e-5, err_msg=name)


def test_the_seed_alone_decides_every_byte(case):
    first = fitted_briefly(case)
    torch.rand(1)
    global_state = torch.get_rng_state()
    assert fingerprint(case.fit_briefly()) == fingerprint(first)
    assert fingerprint(case.fit_briefly(seed=1))[0] != fingerprint(first)[0]
    assert torch.equal(torch.get_rng_state(), global_state)


def test_a_loaded_model_draws_what_the_saved_one_did(case, tmp_path):
    saved = fitted_briefly(case)
    save_model(saved, tmp_path)
    loaded = load_model(tmp_path)
    x = case.held_out(5).x
    assert fingerprint(loaded) == fingerprint(saved)
    assert torch.equal(loaded.model.draw(x, 4, Noise(0)), saved.model.draw(x, 4, Noise(0)))


class Killed(Exception):
    pass


class Killing(Checkpoint):
    """Ends the run with a checkpoint after a number of iterations."""

    def __init__(self, path, after):
        super().__init__(path, "same settings")
        self.after, self.iterations = after, 0

    def is_due(self):
        self.iterations += 1
        return self.iterations == self.after

    def save(self, tensors, facts):
        super().save(tensors, facts)
        raise Killed


def fit_despite_kills(case, path, device="cpu"):
    """Kill the run every second iteration. It ends only if each restart resumes."""
    for kills in range(10 * SHORT):
        try:
            return case.fit_briefly(checkpoint=Killing(path, after=2), device=device), kills
        except Killed:
            continue
    pytest.fail("The restarts made no progress")


def test_a_run_killed_again_and_again_ends_bit_identical(case, tmp_path):
    resumed, kills = fit_despite_kills(case, tmp_path / "checkpoint")
    assert kills >= 2
    assert fingerprint(resumed) == fingerprint(fitted_briefly(case))


def test_divergence_is_an_error_that_names_the_step(case, monkeypatch):
    sound = Session.batch

    def poisoned(session, step, *streams):
        batch = sound(session, step, *streams)
        return batch._replace(x=batch.x * math.nan) if step == 3 else batch

    monkeypatch.setattr(Session, "batch", poisoned)
    with pytest.raises(Diverged, match="at step 4:"):
        case.fit_briefly()


@pytest.mark.parametrize(
    "method",
    [
        case.method
        for case in CASES
        if case.task == "regression" and NETWORKS[case.method].options.input_dependent_noise
    ],
)
def test_input_dependent_noise_varies_with_the_input(method):
    case = Case(method, "regression")
    model = case.fit_briefly(steps=2, variance="input").model
    summaries = predict(model, *case.held_out(5), draws=4, seed=0, shared_noise=True)
    assert len(set(summaries["noise_std"])) == 5


@pytest.mark.parametrize("record", NETWORKS.values(), ids=NETWORKS)
def test_a_record_has_its_models_options_and_none_of_its_code(record):
    assert resolve(record.model).Options is record.options
    # The catalog is outside the jobs' digests, so only planning may call what it defines.
    functions = {name for name, each in vars(record.options).items() if inspect.isfunction(each)}
    functions.discard("__annotate_func__")  # Python 3.14 adds it.
    assert functions <= {
        "__hash__",
        "basis_size",
        "gains_from_gpu",
        "_rank_is_reached",
        "without_effect",
    }


def use_on(device, case, model):
    """Everything that jobs do with a model, as arrays on the CPU."""
    x, y = (tensor.to(device) for tensor in case.held_out(3))
    results = predict(model, x, y, draws=2, seed=0)
    if case.task == "classification":
        settings = Attacks(eps=(0.1,), pgd_steps=1, pgd_draws=2)
        attacker = Attacker(model, settings, (-5.0, 5.0), 1, Noise(0, device))
        results |= {name: attacker.run(name, x, y).cpu() for name in ("authors", "fgsm", "pgd")}
    return results


def test_the_fake_gpu_refuses_a_cpu_tensor():
    with fake_gpu() as device, pytest.raises(RuntimeError, match="mixes tensors"):
        torch.eye(2, device=device) @ torch.eye(2)


@pytest.mark.parametrize(
    "case", [c for c in CASES if c.task == "classification" or c.method in OWN_REGRESSION], ids=str
)
def test_no_cpu_tensor_leaks_into_work_on_another_device(case):
    with fake_gpu() as device:
        fitted = case.fit_briefly(device=device, steps=2)
        assert {tensor.device for tensor in fitted.model.state_dict().values()} == {device}
        there = use_on(device, case, fitted.model)
        state = portable(fitted.model.state_dict())
    model = build(fitted.recipe, shape(case.task))
    model.load_state_dict(state)
    here = use_on(torch.device("cpu"), case, model)
    torch.testing.assert_close(there, here, rtol=1e-4, atol=1e-5)


@needs_cuda
def test_a_model_trained_on_a_gpu_works_there_and_on_a_cpu(case, tmp_path):
    fitted = case.fit_fully("cuda")
    assert all(tensor.is_cuda for tensor in fitted.model.state_dict().values())
    there = use_on(torch.device("cuda"), case, fitted.model)
    assert all(np.isfinite(np.asarray(values)).all() for values in there.values())
    save_model(fitted, tmp_path)
    assert_solves_the_problem(case, load_model(tmp_path).model)


@needs_cuda
def test_a_run_on_a_gpu_resumes(case, tmp_path):
    resumed, kills = fit_despite_kills(case, tmp_path / "checkpoint", "cuda")
    assert kills >= 2
    unbroken = case.fit_briefly(device="cuda")
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict())
