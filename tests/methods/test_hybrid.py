import logging
import math

import pytest
import torch

from fake_gpu import fake_gpu
from laws import assert_moments
from tiny_models import NOISE_STD, examples, noise, recipe, scrambled, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.options import Workload
from uqflow.learning.recipe import Network, Shape
from uqflow.learning.sampling import nuts
from uqflow.learning.sampling.chain import MarkovChain, effective_sizes
from uqflow.learning.sampling.engines import ENGINES
from uqflow.learning.training.checkpoint import under
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.session import Batch, Diverged, TrainingData
from uqflow.methods import hybrid_em
from uqflow.methods.hybrid import HybridOptions

DATA = training_data("regression", dtype=torch.float64)


def run_em(options=None, data=DATA, **settings):
    options = {"engine": "exact", "m_steps": 5} | (options or {})
    return fit(recipe("hybrid", options, **settings), shape("regression"), data, seed=0)


def test_em_raises_its_objective_and_learns_the_noise_level():
    fitted = run_em({"m_steps": 20}, steps=300, activation="relu", hidden=(8,), learning_rate=0.03)
    first, *_, last = (record["objective"] for record in fitted.history)
    assert last > first + 1
    likelihood = fitted.model.likelihood
    learned = (likelihood.scale * likelihood.log_std.exp()).item()
    assert learned == pytest.approx(NOISE_STD, rel=0.25)


@torch.no_grad()
def assert_posterior_is_exact(model, variance, prior_std):
    x, y = DATA.train
    phi = torch.cat([model.features(x), torch.ones(len(x), 1)], 1)
    scaled_y, scaled_variance = (y - y.mean()) / y.std(correction=0), variance / y.var(correction=0)
    precision = phi.T @ phi / scaled_variance + torch.eye(phi.shape[1]) / prior_std**2
    mean = torch.linalg.solve(precision, phi.T @ scaled_y / scaled_variance)
    assert_moments(model.posterior, mean, precision.inverse())


def test_the_final_draws_come_from_the_posterior_under_the_final_features():
    fitted = run_em({"draws": 2000, "prior_std": 0.1}, steps=5, variance=0.2)
    assert_posterior_is_exact(fitted.model, 0.2, 0.1)


def test_chains_differ_and_together_draw_from_the_posterior():
    model = run_em({"draws": 500, "chains": 4}, steps=5, variance=0.2).model
    assert len(model.posterior.unique(dim=0)) == 2000
    assert_posterior_is_exact(model, 0.2, 1.0)


def test_r_hat_notices_chains_that_mix_well_but_disagree(monkeypatch, caplog):
    exact = ENGINES["exact"]

    def apart(layer, whitening, warmup, draws, seed, *_):
        return MarkovChain(exact(layer, whitening, warmup, draws, seed).draws + seed / 1e9)

    monkeypatch.setitem(ENGINES, "exact", apart)
    alone = run_em({"draws": 500}, steps=1).history[-1]["max_r_hat"]
    assert "have not converged" not in caplog.text
    together = run_em({"draws": 500, "chains": 3}, steps=1).history[-1]["max_r_hat"]
    assert alone < 1.05 < 1.5 < together
    assert "have not converged" in caplog.text


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_the_last_chain_is_judged_by_its_predictions_on_validation_rows(task):
    held_out = examples(task, rows=7, seed=3, dtype=torch.float64)
    data = TrainingData(examples(task, dtype=torch.float64), held_out)
    fitted = fit(recipe("hybrid", {"warmup": 20, "draws": 200}, steps=1), shape(task), data, 0)
    with torch.no_grad():
        outputs = fitted.model.outputs(held_out.x, fitted.model.posterior)
    if task == "classification":
        # Ranks are the same for a probability as for its log-odds.
        outputs = outputs.softmax(-1)[:, range(7), held_out.y]
    assert fitted.history[-1]["min_ess"] == pytest.approx(effective_sizes(outputs).min(), rel=0.01)


def test_thinning_keeps_every_kth_draw_and_diagnoses_them_all():
    settings = {"engine": "compiled", "warmup": 10, "round_draws": 10}
    whole, thinned = (
        run_em(settings | o, steps=1) for o in ({"draws": 60}, {"draws": 20, "thinning": 3})
    )
    torch.testing.assert_close(thinned.model.posterior, whole.model.posterior[2::3])
    assert thinned.history[-1]["min_ess"] == whole.history[-1]["min_ess"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"engine": "auto"}, "compiled sampler on cpu: a gradient takes"),
        ({"engine": "pyro"}, "pyro sampler on meta: device=cuda or the option engine asks"),
        ({"stochastic": ["hidden1"]}, "pyro sampler on meta: no other can"),
    ],
)
def test_the_log_names_the_sampler_its_device_and_the_reason(options, expected, caplog):
    brief = {"warmup": 1, "round_warmup": 1, "draws": 10, "max_tree_depth": 1}
    with fake_gpu() as device, caplog.at_level(logging.INFO):
        train = Batch(*(column.to(device) for column in examples()))
        fit(recipe("hybrid", options | brief, steps=1), shape(), TrainingData(train), 0)
    assert f"E-steps use the {expected}" in caplog.text


def test_short_rounds_still_end_with_the_full_number_of_draws():
    fitted = run_em({"round_draws": 15, "snapshot_rounds": [0]}, steps=5)
    assert len(fitted.snapshots["0/posterior"].unique(dim=0)) == 15
    assert len(fitted.model.posterior.unique(dim=0)) == 100


def test_a_prior_on_the_deterministic_weights_enters_the_objective_and_the_m_step():
    plain, held = (run_em({"deterministic_prior_std": s}, steps=50) for s in (None, 0.02))
    start = build(recipe("hybrid"), shape("regression")).double()

    def squared_norm(model):
        return sum(p.square().sum().item() for p in model.features.parameters())

    size = len(DATA.train.y)
    penalty = squared_norm(start) / (2 * 0.02**2 * size)
    assert plain.history[0]["objective"] - held.history[0]["objective"] == pytest.approx(penalty)
    assert squared_norm(held.model) < squared_norm(plain.model) / 10
    # The noise level is a parameter too, but no weight.
    held.model.likelihood.log_std.data.fill_(1.0)
    log_likelihood = held.model.likelihood.log_prob(
        held.model.draw(DATA.train.x, 100, noise()), DATA.train.y
    )
    expected = squared_norm(held.model) / (2 * 0.02**2 * size) - log_likelihood.mean().item()
    loss = held.model.m_step_loss(DATA.train, held.model.posterior, size)
    assert loss.item() == pytest.approx(expected)


def test_the_depth_limit_reaches_the_sampler(monkeypatch):
    transition, depths = nuts._transition, set()

    def recorded(target, work, z, step, depth, rng):
        depths.add(depth)
        return transition(target, work, z, step, depth, rng)

    monkeypatch.setattr(nuts, "_transition", recorded)
    run_em({"engine": "compiled", "max_tree_depth": 2, "warmup": 10}, steps=1)
    assert depths == {2}


@pytest.mark.parametrize("stochastic", [None, ["hidden1"]], ids=["output-layer", "first-layer"])
def test_a_feature_scaled_by_a_million_is_refused_with_advice(stochastic):
    data = training_data("classification")
    data.train.x[:, 0] *= 1e6
    with pytest.raises(UqflowError, match=r"inputs that reach \S+e\+06.* Standardise the inputs"):
        fit(recipe("hybrid", {"stochastic": stochastic}, activation="relu"), shape(), data, 0)


def fit_a_thousand_classes(method, options, hidden):
    data = TrainingData(Batch(noise().normal(1000, 3), torch.arange(1000)))
    many = Shape(task="classification", inputs=3, classes=1000)
    return fit(recipe(method, options, hidden, steps=1), many, data, seed=0).model


@pytest.mark.parametrize("method", ["hybrid", "hybrid_gp"])
def test_a_thousand_classes_are_refused_with_advice(method):
    with pytest.raises(UqflowError, match=r",000 stochastic weights .* narrower.* max_weights"):
        fit_a_thousand_classes(method, {}, (64,))


def test_a_thousand_classes_on_a_narrow_layer_finish_without_holding_all_outputs(monkeypatch):
    outputs, sizes = hybrid_em.MonteCarloEm.outputs, []

    def recorded(model, x, weights):
        sizes.append(len(x) * len(weights) * 1000)
        return outputs(model, x, weights)

    monkeypatch.setattr(hybrid_em.MonteCarloEm, "outputs", recorded)
    options = {"draws": 10, "warmup": 2, "round_warmup": 2, "max_tree_depth": 1}
    assert fit_a_thousand_classes("hybrid", options, (1,)).posterior.shape == (10, 2, 1000)
    assert max(sizes) < 1.01 * hybrid_em.OUTPUTS_AT_ONCE


def test_every_round_and_the_closing_e_step_are_recorded():
    history = run_em(steps=12).history
    assert [record["round"] for record in history] == [0, 1, 2, 3]
    assert all(
        set(record) == {"round", "objective", "divergences", "min_ess", "max_r_hat"}
        for record in history
    )


def test_a_limit_on_the_rounds_is_a_shorter_budget():
    assert run_em({"max_rounds": 2}, steps=100).history == run_em(steps=10).history


def test_the_objective_is_the_expected_log_joint_for_one_row():
    fitted = run_em({"prior_std": 0.5}, steps=5, variance=0.2)
    x, y = DATA.train
    means = y.mean() + y.std(correction=0) * fitted.model.draw(x, 100, noise())[..., 0]
    log_likelihood = torch.distributions.Normal(means, math.sqrt(0.2)).log_prob(y).sum(1)
    log_prior = -(fitted.model.posterior / 0.5).square().sum((1, 2)) / 2
    expected = (log_likelihood + log_prior).mean().item() / len(y)
    assert fitted.history[-1]["objective"] == pytest.approx(expected)


def test_a_snapshot_is_the_model_that_a_run_of_that_many_rounds_ends_with():
    snapshots = run_em({"snapshot_rounds": [0, 2]}, steps=20).snapshots
    assert {key.partition("/")[0] for key in snapshots} == {"0", "2"}
    torch.testing.assert_close(under("2", snapshots), dict(run_em(steps=10).model.state_dict()))
    start = build(recipe("hybrid"), shape("regression")).double()
    assert torch.equal(snapshots["0/features.0.0.weight"], start.features[0][0].weight)


def test_em_stops_once_its_objective_is_calm_and_still_closes_with_an_e_step():
    history = run_em({"m_steps": 1}, steps=1000, tolerance=100.0).history
    assert [record["round"] for record in history] == [*range(11), 10]


def test_only_the_closing_e_step_gets_the_full_warm_up(monkeypatch):
    warmups, exact = [], ENGINES["exact"]

    def spy(layer, whitening, warmup, *rest):
        warmups.append(warmup)
        return exact(layer, whitening, warmup, *rest)

    monkeypatch.setitem(ENGINES, "exact", spy)
    run_em({"warmup": 700, "round_warmup": 30}, steps=10)
    assert warmups == [30, 30, 700]


@pytest.mark.parametrize(
    ("mixes_from", "smooth_from", "tries"),
    [
        (0, 0, [(400, 0.8)]),
        (1600, 0, [(400, 0.8), (800, 0.8), (1600, 0.8)]),
        (0, 0.99, [(400, 0.8), (400, 0.96), (400, 0.992)]),
        (math.inf, 1, [(400, 0.8), (800, 0.96), (1600, 0.992), (3200, 0.9984)]),
    ],
)
def test_the_last_e_step_is_run_again_until_it_can_be_trusted(
    monkeypatch, caplog, mixes_from, smooth_from, tries
):
    seen, exact = [], ENGINES["exact"]

    def fussy(layer, whitening, warmup, draws, seed, max_depth, acceptance):
        seen.append((draws, round(acceptance, 9)))
        weights = exact(layer, whitening, warmup, draws, seed).draws
        diverged = [0] * (acceptance < smooth_from)
        return MarkovChain(weights if draws >= mixes_from else weights.cumsum(0), diverged)

    monkeypatch.setitem(ENGINES, "exact", fussy)
    fitted = run_em({"draws": 400}, steps=0)
    assert seen == tries
    assert len(fitted.history) == 1
    assert len(fitted.model.posterior.unique(dim=0)) == 400
    assert ("have not converged" in caplog.text) == (mixes_from == math.inf)


def test_poor_chains_are_warned_of(monkeypatch, caplog):
    def stuck(layer, whitening, warmup, draws, seed, *_):
        return MarkovChain(whitening.mode.expand(draws, -1, -1), diverged=range(7))

    monkeypatch.setitem(ENGINES, "exact", stuck)
    run_em(steps=10)
    assert "The chains have not converged" in caplog.text
    assert "2 of 2 earlier E-steps had an ESS under 10" in caplog.text


def test_good_chains_raise_no_warning(caplog):
    run_em({"draws": 500}, steps=10)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_features_that_are_not_finite_never_reach_the_sampler():
    data = training_data("regression")
    data.train.x[0] = math.nan
    with pytest.raises(Diverged, match="at step 0: a feature"):
        run_em(data=data)


@torch.no_grad()
def test_fewer_samples_than_draws_are_a_random_subset_without_repeats():
    model = scrambled("hybrid", "regression", draws=10)
    model.posterior[:, -1, 0] = torch.arange(10)
    x = examples("regression", rows=1, dtype=torch.float64).x
    first, second = (set(model.draw(x, 6, noise(seed)).flatten().tolist()) for seed in (0, 1))
    assert len(first) == len(second) == 6
    assert first != second
    assert model.draw(x, 99, noise()).flatten().tolist() == list(range(10))


@pytest.mark.parametrize(
    ("engine", "rows", "width", "outputs", "gpu_offered", "expected"),
    [
        ("auto", 128, 20, 10, True, "compiled"),
        ("auto", 128, 499, 10, True, "compiled"),
        ("auto", 2000, 499, 10, True, "pyro"),
        ("auto", 55_000, 20, 10, True, "pyro"),
        ("auto", 55_000, 499, 1, True, "compiled"),
        ("auto", 2000, 499, 10, False, "compiled"),
        ("pyro", 128, 20, 10, True, "pyro"),
    ],
)
def test_a_gpu_is_asked_for_only_where_pyro_will_use_it(
    engine, rows, width, outputs, gpu_offered, expected
):
    work = Workload(Network(hidden=(width,)), rows, 32, 784, outputs)
    placed = HybridOptions(engine=engine).placed(work, gpu_offered)
    assert placed.engine == expected
    assert placed.gains_from_gpu(work) == (expected == "pyro")


def test_early_stopping_keeps_the_last_m_step_where_it_helped():
    settings = {"steps": 60, "activation": "relu", "hidden": (8,)}
    stopped, plain = (run_em({"m_steps": 60}, patience=p, **settings).model for p in (5, None))
    torch.testing.assert_close(stopped.features.state_dict(), plain.features.state_dict())
