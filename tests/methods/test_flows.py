import pytest
import torch

from tiny_models import noise
from uqflow.methods.flows import Flow, PlanarStep


def randomised(flow):
    source = noise(1)
    for parameter in flow.double().parameters():
        parameter.data = source.normal(*parameter.shape)
    return flow


@pytest.mark.parametrize("width", [1, 5], ids=["planar", "masked"])
def test_the_log_determinant_is_that_of_autograds_jacobian(width):
    flow = randomised(Flow(width, hidden=4, steps=3))
    z = noise(2).normal(4, width)
    # The same seed gives every call the same masks.
    jacobian = torch.autograd.functional.jacobian(lambda z: flow(z, noise())[0].sum(0), z)
    sign, expected = torch.linalg.slogdet(jacobian.transpose(0, 1))
    assert (sign == 1).all()
    assert expected.abs().max() > 0.1
    torch.testing.assert_close(flow(z, noise())[1], expected)


@pytest.mark.parametrize("width", [1, 5], ids=["planar", "masked"])
def test_skipping_the_determinant_moves_z_to_the_same_place(width):
    flow = randomised(Flow(width, hidden=4, steps=3))
    z = noise(2).normal(4, width)
    assert torch.equal(flow.transform(z, noise()), flow(z, noise())[0])


def test_a_masked_step_keeps_a_random_half_and_gates_the_rest():
    (step,) = randomised(Flow(5, hidden=4, steps=1))
    z = noise(2).normal(400, 5)
    moved, _ = step(z, noise())
    k = (moved == z).double()
    s = step.trunk(k * z).tanh()
    g = step.gate(s).sigmoid()
    torch.testing.assert_close(moved, k * z + (1 - k) * (g * z + (1 - g) * step.target(s)))
    assert k.mean() == pytest.approx(0.5, abs=0.06)
    assert len(k.unique(dim=0)) == 2**5


@torch.no_grad()
def test_a_planar_step_stays_invertible_when_its_raw_weights_would_fold_the_line():
    step = PlanarStep(1)
    step.w.fill_(2.0)
    step.u.fill_(-3.0)
    moved, log_det = step(torch.linspace(-2, 2, 101).unsqueeze(1), noise())
    assert (moved.diff(dim=0) > 0).all()
    assert log_det.isfinite().all()
