"""Fitting in a process that does other things too: in threads, and in torch's modes."""

import importlib
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.dummy import DummyRegressor
from threadpoolctl import threadpool_info, threadpool_limits
from torch import nn

from uqflow import UQClassifier, UQRegressor, load
from uqflow.learning.training.noise import OwnGenerators

pytestmark = pytest.mark.filterwarnings("ignore:hybrid")

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X[:, 0] > 0
OWN_NETWORK = {
    "module": "own_network:Net",
    **{"chains": 1, "draws": 10, "warmup": 10, "round_warmup": 10, "m_steps": 2},
}
MEANWHILE = {}
"""What to do in the middle of a fit, by the name of its thread."""


def meanwhile():
    MEANWHILE.pop(threading.current_thread().name, lambda: None)()


class Net(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs, 4), nn.Tanh())
        meanwhile()
        self.append(nn.Linear(4, outputs))


class Slow(DummyRegressor):
    def fit(self, X, y):
        with warnings.catch_warnings(action="ignore", category=BytesWarning):
            meanwhile()
        return super().fit(X, y)


def probabilities():
    return UQClassifier("hybrid", steps=3, options=OWN_NETWORK).fit(X, Y).predict_proba(X[:5])


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    monkeypatch.setitem(sys.modules, "own_network", sys.modules[__name__])


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_fit_and_another_threads_random_numbers_leave_each_other_alone():
    alone, drawn = probabilities(), []
    expected = torch.rand(6, generator=torch.manual_seed(7))
    torch.manual_seed(7)
    with ThreadPoolExecutor(1) as other:
        MEANWHILE[threading.current_thread().name] = lambda: drawn.append(
            other.submit(torch.rand, 3).result()
        )
        np.testing.assert_array_equal(probabilities(), alone)
    assert torch.equal(torch.cat([*drawn, torch.rand(3)]), expected)


def test_fits_in_threads_equal_fits_in_turn():
    def fit(seed):
        model = UQClassifier("cdn", hidden=(4, 4, 4), steps=2, random_state=seed)
        return model.fit(X, Y).predict_proba(X[:5])

    in_turn, interval = list(map(fit, range(6))), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with warnings.catch_warnings(), ThreadPoolExecutor(6) as pool:
            np.testing.assert_array_equal(list(pool.map(fit, range(6))), in_turn)
    finally:
        sys.setswitchinterval(interval)


def test_own_generators_draw_what_the_global_one_would_have_given():
    def draw():
        layers = nn.Sequential(nn.Linear(2, 3), nn.LSTM(2, 2), nn.Embedding(3, 2))
        starts = (nn.init.orthogonal_, nn.init.trunc_normal_, nn.init.xavier_normal_)
        laws = torch.distributions.Gamma(2.0, 1.0), torch.distributions.Beta(2.0, 1.0)
        return [
            *layers.parameters(),
            *(start(torch.empty(3, 3)) for start in starts),
            *(law.sample((3,)) for law in laws),
            *(torch.randn(2), torch.randperm(9), torch.rand_like(torch.ones(2))),
            torch.rand(2, generator=torch.Generator().manual_seed(1)),
        ]

    torch.manual_seed(3)
    expected, state = draw(), torch.manual_seed(4).get_state()
    with OwnGenerators(3):
        assert all(map(torch.equal, draw(), expected))
        assert torch.equal(torch.get_rng_state(), state)


def test_overlapping_fits_leave_blas_and_the_warning_filters_as_they_were():
    def fit():
        UQRegressor(Slow(), options={"folds": 2}).fit(X, X[:, 0])

    fit()
    first, second = (threading.Thread(target=fit, name=name) for name in ("first", "second"))
    second_began, seen = threading.Event(), []
    MEANWHILE["first"] = lambda: (second.start(), second_began.wait(60))
    MEANWHILE["second"] = lambda: (second_began.set(), first.join(60), seen.append(blas_threads()))
    filters, (before,) = list(warnings.filters), blas_threads()
    # The thread that sets a limit keeps others from changing it, for as long as it lives.
    with ThreadPoolExecutor(1) as setter:
        setter.submit(threadpool_limits, 2, "blas").result()
    try:
        first.start()
        first.join()
        second.join()
        assert (seen, blas_threads(), warnings.filters) == ([{1}], {2}, filters)
    finally:
        with ThreadPoolExecutor(1) as setter:
            setter.submit(threadpool_limits, before, "blas").result()


@pytest.mark.parametrize("method", ["mcd", "hybrid", "tabular_net"])
def test_inference_mode_changes_nothing(method, monkeypatch):
    # A method's module is imported by its first fit, and so perhaps in this mode.
    importlib.import_module("uqflow.methods.tabular_net")
    monkeypatch.delitem(sys.modules, "uqflow.methods.tabular_net")
    options = OWN_NETWORK if method == "hybrid" else None
    model = UQRegressor(method, hidden=(4,), steps=3, options=options)
    with torch.inference_mode():
        inside = model.fit(X, X[:, 0]).predict(X)
        assert torch.is_inference_mode_enabled()
    np.testing.assert_array_equal(inside, model.fit(X, X[:, 0]).predict(X))


def test_a_model_first_used_in_inference_mode_works_outside_it(tmp_path):
    model = UQClassifier("hybrid", steps=3, options=OWN_NETWORK).fit(X, Y)
    model.save(tmp_path / "model")
    with torch.inference_mode():
        loaded = load(tmp_path / "model")
        loaded.predict(X)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
