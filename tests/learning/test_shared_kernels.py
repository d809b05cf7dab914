"""The CPU's fast product, random numbers and softmax against NumPy's and torch's own."""

import numpy as np
import pytest
import torch

from uqflow.learning import layers
from uqflow.learning.kernels import products, random
from uqflow.learning.likelihoods import log_softmax
from uqflow.learning.training import noise
from uqflow.learning.training.noise import Noise


def sparse(rng, *shape, density=0.3):
    return (rng.normal(size=shape) * (rng.random(shape) < density)).astype(np.float32)


def in_any_layout(rng, array):
    """The same numbers: contiguous, transposed, or inside a wider array that is full of NaN."""
    wider = np.full((*array.shape[:-1], array.shape[-1] + 20), np.nan, np.float32)
    wider[..., 3:-17] = array
    return (array, array.mT.copy().mT, wider[..., 3:-17])[rng.integers(3)]


@pytest.mark.parametrize("widths", [range(1, 121), [224, 225, 785]], ids=["narrow", "wide"])
def test_the_tiled_product_is_numpys_at_every_width_and_layout(widths):
    rng = np.random.default_rng(0)
    for width in widths:
        for left_stack, right_stack in ((), ()), ((), (2,)), ((2,), (2,)), ((2,), ()):
            height, depth = rng.integers(1, 12), rng.integers(1, 30)
            left = in_any_layout(rng, sparse(rng, *left_stack, height, depth))
            right = in_any_layout(rng, sparse(rng, *right_stack, depth, width, density=1))
            shapes = (width,), (height, width), (*right_stack, 1, width)
            start = sparse(rng, *shapes[rng.integers(3)], density=1)
            expected = left.astype(float) @ right
            for given, wanted in (None, expected), (start, expected + start):
                result = products.tiled_product(left, right, given)
                np.testing.assert_allclose(result, wanted, atol=1e-5)


def test_the_tiled_product_keeps_a_nan_and_refuses_operands_that_do_not_fit():
    left, right = np.zeros((4, 5), np.float32), np.ones((5, 3), np.float32)
    left[3, 2] = np.nan
    assert np.isnan(products.tiled_product(left, right)).all(1).tolist() == [0, 0, 0, 1]
    for operands in (left, right[1:]), (left, right, left), (left, right, right):
        with pytest.raises(ValueError, match="not fit"):
            products.tiled_product(*operands)


@pytest.mark.parametrize(
    ("wide", "density", "tiled"), [(True, 0.2, True), (True, 1, False), (False, 0.2, False)]
)
def test_only_a_sparse_operand_on_a_wide_processor_is_tiled(wide, density, tiled, monkeypatch):
    rng, calls, whole = np.random.default_rng(0), [], products.tiled_product
    monkeypatch.setattr(products, "has_wide_registers", lambda: wide)
    monkeypatch.setattr(products, "tiled_product", lambda *given: calls.append(1) or whole(*given))
    left, right = sparse(rng, 100, 100, density=density), sparse(rng, 100, 100)
    result = products.product(left, right, right[0])
    np.testing.assert_allclose(result, left @ right + right[0], atol=1e-4)
    assert bool(calls) == tiled


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [
        [(7, 5), (5, 4), (4,)],
        [(2, 7, 5), (5, 4), (4,)],
        [(7, 5), (2, 5, 4), (2, 1, 4)],
        [(2, 7, 5), (2, 5, 4), (7, 4)],
    ],
    ids=str,
)
def test_affine_has_a_products_first_and_second_derivatives(shapes, fast, monkeypatch):
    monkeypatch.setattr(layers, "LARGE_PRODUCT", 0 if fast else 10**9)
    monkeypatch.setattr(products, "SMALLEST", 0)
    rng = np.random.default_rng(0)
    given = [torch.from_numpy(sparse(rng, *shape)).requires_grad_() for shape in shapes]

    def derivatives(outputs):
        first = torch.autograd.grad(outputs.sin().sum(), given, create_graph=True)
        return outputs, first, torch.autograd.grad(sum(g.square().sum() for g in first), given)

    expected = derivatives(given[0] @ given[1] + given[2])
    torch.testing.assert_close(derivatives(layers.affine(*given)), expected, rtol=1e-4, atol=1e-4)


def test_compiled_noise_is_torchs_stream_wherever_a_draw_starts_and_ends(monkeypatch):
    if not random.matches_torch():
        pytest.fail("This torch draws its numbers otherwise, so the compiled ones go unused.")

    def stream():
        source = Noise(7)
        draws = [
            draw
            for count in (16, 17, 31, 623, 624, 2048, 2049, 100_003)
            for draw in (source.normal(count), source.uniform(3), source.mask(0.5, count))
        ]
        return torch.cat(draws), source.generator.get_state()

    monkeypatch.setattr(noise, "MANY", 10**9)
    expected, expected_state = stream()
    monkeypatch.setattr(noise, "MANY", 16)
    drawn, state = stream()
    torch.testing.assert_close(drawn, expected, rtol=0, atol=5e-6)
    assert torch.equal(state, expected_state)


def test_noise_is_left_to_a_torch_that_draws_otherwise(monkeypatch):
    monkeypatch.setattr(random, "matches_torch", lambda: False)
    expected = torch.randn(noise.MANY, generator=torch.Generator().manual_seed(1))
    assert torch.equal(Noise(1).normal(noise.MANY), expected)


def test_the_softmax_over_rows_is_torchs():
    logits = 30 * Noise(0).normal(20, 50, 10)
    torch.testing.assert_close(log_softmax(logits), logits.log_softmax(-1))
