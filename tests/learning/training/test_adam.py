import pytest
import torch

from tiny_models import noise
from uqflow.learning.training.adam import Adam


def start():
    source = noise()
    return [source.normal(3, 4).requires_grad_(), source.normal(3).requires_grad_()]


def loss_of(parameters, step):
    weight, bias = parameters
    # The transpose gives the weight a gradient that is not laid out like the weight.
    return (noise(step).normal(5, 4) @ weight.T + bias).square().sum() + weight.T.sin().sum()


@pytest.mark.parametrize(("decay", "clip"), [(0.0, None), (0.3, None), (0.3, 2.0)])
def test_steps_match_torchs_own_adam(decay, clip):
    ours, theirs = start(), start()
    optimizer = Adam(ours, 0.05, decay, clip)
    reference = torch.optim.Adam(theirs, 0.05, weight_decay=decay)
    for step in range(20):
        optimizer.step(loss_of(ours, step))
        reference.zero_grad()
        loss_of(theirs, step).backward()
        if clip:
            torch.nn.utils.clip_grad_value_(theirs, clip)
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(("decay", "clip"), [(0.0, None), (0.3, 2.0)])
def test_the_compiled_step_matches_the_fused_one(decay, clip):
    sides = [[p.detach().float().requires_grad_() for p in start()] for _ in range(2)]
    fused, compiled = (Adam(each, 0.05, decay, clip, each[1:]) for each in sides)
    for step in range(20):
        losses = [loss_of([p.double() for p in parameters], step) for parameters in sides]
        fused.step(losses[0])
        compiled.apply([slope.numpy() for slope in torch.autograd.grad(losses[1], sides[1])])
    torch.testing.assert_close(*sides)


def test_clipping_does_not_hide_a_nan_from_the_compiled_step():
    weight = torch.zeros(40, requires_grad=True)
    Adam([weight], 0.1, clip=1.0).apply([torch.full((40,), torch.nan).numpy()])
    assert weight.isnan().all()


def test_undecayed_parameters_match_a_group_without_decay():
    ours, theirs = start(), start()
    optimizer = Adam(ours, 0.05, weight_decay=30.0, undecayed=ours[1:])
    groups = [{"params": theirs[:1], "weight_decay": 30.0}, {"params": theirs[1:]}]
    reference = torch.optim.Adam(groups, 0.05)
    for step in range(5):
        optimizer.step(loss_of(ours, step))
        reference.zero_grad()
        loss_of(theirs, step).backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_a_gradient_laid_out_unlike_its_parameter_moves_the_right_elements():
    weight = torch.zeros(3, 4, requires_grad=True)
    slopes = noise().normal(4, 3).float()
    Adam([weight], 0.1).step((weight.T * slopes).sum())
    torch.testing.assert_close(weight.detach(), -0.1 * slopes.T.sign())


def test_a_transposed_parameter_moves_the_right_elements():
    weight, slopes = torch.nn.Parameter(torch.zeros(3, 4).T), noise().normal(4, 3).float()
    Adam([weight], 0.1).step((weight * slopes).sum())
    torch.testing.assert_close(weight.detach(), -0.1 * slopes.sign())


def test_a_parameter_that_the_loss_does_not_use_stays_put():
    used, unused = parameters = start()
    Adam(parameters, 0.1).step(used.sum())
    assert torch.equal(unused, start()[1])
    assert not torch.equal(used, start()[0])
