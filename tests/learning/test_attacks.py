import itertools
import math

import pytest
import torch
from torch.nn import functional

from tiny_models import Scripted, examples, noise, recipe, scrambled, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning import attacks
from uqflow.learning.attacks import Attacker
from uqflow.learning.recipe import Attacks
from uqflow.learning.training.fit import fit

EPS = (0.0, 0.1, 0.4)
RADII = torch.tensor(EPS, dtype=torch.float64).view(-1, 1, 1)
X, Y = noise(1).uniform(30, 3), torch.arange(30) % 3
WEIGHTS = noise(2).normal(3, 3, 3)
"""Three linear models, each (inputs, classes)."""


def attacker(model, bounds=(0.0, 1.0), draws=4, eps=EPS, **settings):
    return Attacker(model, Attacks(eps=eps, **settings), bounds, draws, noise())


def linear(*weights):
    """An ensemble of linear models."""
    return Scripted(lambda x, samples, noise: x @ torch.stack(weights))


def cycling():
    """Each call draws the next of the linear models."""
    draws = itertools.cycle(WEIGHTS)
    return Scripted(lambda x, samples, noise: (x @ next(draws)).unsqueeze(0))


def authors(attacker, x, passes):
    return torch.stack(list(attacker.authors(x, passes)))


def stepped(gradient):
    return (X + RADII * gradient.sign()).clamp(0, 1)


def test_fgsm_matches_its_closed_form_on_a_linear_model():
    weight = WEIGHTS[0]
    gradient = ((X @ weight).softmax(-1) - functional.one_hot(Y)) @ weight.T
    torch.testing.assert_close(attacker(linear(weight)).fgsm(X, Y), stepped(gradient))


def test_the_gradient_on_an_ensemble_is_that_of_its_mean_probability():
    x = X.clone().requires_grad_()
    p = (x @ WEIGHTS).softmax(-1).mean(0)[range(len(Y)), Y]
    (gradient,) = torch.autograd.grad(-p.log().sum(), x)
    torch.testing.assert_close(
        attacker(linear(*WEIGHTS)).gradient(X, Y, 1), gradient / (1 - p.detach().unsqueeze(1))
    )


def test_a_prediction_too_confident_for_the_plain_gradient_is_still_attacked():
    weight = 1e7 * WEIGHTS[0]
    label, rival = (X @ weight).topk(2).indices.T
    x = X.clone().requires_grad_()
    assert not torch.autograd.grad(functional.cross_entropy(x @ weight, label), x)[0].any()
    expected = stepped(weight.T[rival] - weight.T[label])
    torch.testing.assert_close(attacker(linear(weight)).fgsm(X, label), expected)


def test_the_authors_attack_takes_label_residual_and_jacobian_from_three_draws():
    for_jacobian, for_label, for_residual = WEIGHTS
    residual = (X @ for_residual).softmax(-1) - functional.one_hot((X @ for_label).argmax(-1), 3)
    torch.testing.assert_close(
        authors(attacker(cycling()), X, passes=1), stepped(residual @ for_jacobian.T)
    )


@pytest.mark.parametrize(("margin", "moves"), [(5, [1, -1]), (30, [0, -1]), (200, [0, 0])])
def test_the_authors_attack_underflows_as_their_code_does(margin, moves):
    # One pixel feeds each logit. First the label's share of the gradient rounds away, then all.
    model = Scripted(lambda x, samples, noise: (x + torch.tensor([margin, 0.0])).unsqueeze(0))
    x = torch.full((1, 2), 0.5, requires_grad=True)
    loss = functional.cross_entropy(model.draw(x, 1, None)[0], torch.tensor([0]))
    assert (-torch.autograd.grad(loss, x)[0].sign()).tolist() == [moves]
    attacked = authors(attacker(model, eps=(0.1,)), x.detach(), passes=1)
    torch.testing.assert_close(attacked[0], x - 0.1 * torch.tensor([moves]))


@pytest.mark.parametrize("was_flushing", [False, True])
def test_the_authors_attack_flushes_denormal_numbers_whatever_the_process_does(was_flushing):
    # Single precision has e^-80, but e^-95 only as a denormal number.
    margins = torch.tensor([[80.0, 0.0], [95.0, 0.0]])
    model = Scripted(lambda x, samples, noise: (x + margins).unsqueeze(0))
    torch.set_flush_denormal(was_flushing)
    try:
        result = attacker(model, eps=(0, 0.25)).run("authors", torch.full((2, 2), 0.5), Y[:2])
        assert (torch.tensor(1e-37) / 100 == 0) == was_flushing
    finally:
        torch.set_flush_denormal(False)
    assert (result[1] - result[0])[:, 1].tolist() == pytest.approx([0.25, 0])


def test_the_authors_attack_is_refused_where_nothing_flushes(monkeypatch):
    torch.set_flush_denormal(False)
    monkeypatch.setattr(torch, "set_flush_denormal", lambda mode: False)
    with pytest.raises(UqflowError, match="needs denormal numbers flushed"):
        attacker(linear(*WEIGHTS)).run("authors", X, Y)


def test_the_n_sample_attack_is_the_mean_of_n_clipped_images():
    def model():
        weights = iter(noise(3).normal(15, 3, 3))
        return Scripted(lambda x, samples, noise: (x @ next(weights)).unsqueeze(0))

    one_by_one = attacker(model())
    images = torch.stack([authors(one_by_one, X, passes=1) for _ in range(5)])
    assert not torch.equal(images[0], images[1])
    torch.testing.assert_close(authors(attacker(model()), X, passes=5), images.mean(0))


@pytest.mark.parametrize(("attack", "passes"), [("authors", 1), ("authors3", 3)])
@torch.no_grad()
def test_the_authors_protocol_makes_a_new_image_for_every_predictive_draw(attack, passes):
    model = scrambled("vmg")
    by_hand, probs = attacker(model), []
    for _ in range(by_hand.draws):
        images = authors(by_hand, X, passes)
        probs.append(torch.cat([model.draw(x, 1, by_hand.noise).softmax(-1) for x in images]))
    torch.testing.assert_close(attacker(model).run(attack, X, Y).exp(), torch.stack(probs).mean(0))


def test_draws_made_together_each_serve_once():
    def model(at_once):
        jacobians, others = iter(noise(3).normal(4, 3, 3)), iter(noise(4).normal(8, 3, 3))

        def draw(x, samples, noise):
            source = jacobians if x.requires_grad else others
            return torch.stack([x @ next(source) for _ in range(min(samples, at_once))])

        return Scripted(draw)

    together, singly = (authors(attacker(model(at_once)), X, 4) for at_once in (8, 1))
    torch.testing.assert_close(together, singly)


def test_the_authors_attack_on_an_ensemble_is_made_once_from_its_mean(monkeypatch):
    ensemble, made = attacker(linear(*WEIGHTS), draws=50), []
    make = Attacker.authors
    monkeypatch.setattr(Attacker, "authors", lambda *given: made.append(1) or make(*given))
    own_labels = (X @ WEIGHTS).softmax(-1).mean(0).argmax(-1)
    torch.testing.assert_close(ensemble.run("authors", X, Y), ensemble.run("fgsm", X, own_labels))
    assert len(made) == 1


def test_a_run_scores_every_eps_and_image_across_batches(monkeypatch):
    monkeypatch.setattr(attacks, "BATCH", 7)
    ensemble = attacker(linear(*WEIGHTS))
    logits = ensemble.fgsm(X, Y).unsqueeze(1) @ WEIGHTS
    torch.testing.assert_close(ensemble.run("fgsm", X, Y), logits.softmax(-1).mean(1).log())


@pytest.mark.parametrize(
    "perturb",
    [
        pytest.param(lambda attacker, x: attacker.fgsm(x, Y), id="fgsm"),
        pytest.param(lambda attacker, x: attacker.pgd(x, Y), id="pgd"),
        pytest.param(lambda attacker, x: authors(attacker, x, 1), id="authors"),
        pytest.param(lambda attacker, x: authors(attacker, x, 3), id="authors3"),
    ],
)
def test_images_reach_but_never_leave_eps_and_the_input_range(perturb):
    x = 3 * X - 1
    images = perturb(attacker(scrambled("mcd"), bounds=(-1.0, 2.0)), x)
    torch.testing.assert_close((images - x).abs().amax((1, 2)), RADII.flatten())
    assert -1 <= images.min() < 0
    assert 1 < images.max() <= 2


def test_pgd_finds_the_worst_corner_of_a_two_class_linear_model():
    weight, y = WEIGHTS[0, :, :2], Y % 2
    expected = stepped(weight.T[1 - y] - weight.T[y])
    torch.testing.assert_close(attacker(linear(weight)).pgd(X, y), expected)


@pytest.mark.parametrize("method", ["mcd", "vmg", "cdn"])
def test_pgd_is_at_least_as_strong_as_fgsm(method):
    settings = recipe(method, hidden=(8,), activation="relu", steps=80)
    model = fit(settings, shape(), training_data(dtype=torch.float64), seed=0).model
    x, y = examples(rows=150, seed=9, dtype=torch.float64)
    both = attacker(model, bounds=(-5.0, 5.0), draws=50, eps=(0.0, 0.9))
    (clean, under_fgsm), (_, under_pgd) = (
        both.run(attack, x, y)[:, range(len(y)), y].exp().mean(1) for attack in ("fgsm", "pgd")
    )
    assert under_fgsm < clean - 0.1
    assert under_pgd < under_fgsm + 0.01


def test_pgd_escapes_a_flat_region_and_says_so(caplog):
    # Right on a plateau around the image, and wrong further out.
    def draw(x, samples, noise):
        distance = ((x - 0.5).abs() - 0.04).relu().sum(-1)
        return torch.stack([0.1 - distance, distance], -1).unsqueeze(0)

    x, y = torch.full((10, 3), 0.5, dtype=torch.float64), torch.zeros(10, dtype=torch.long)
    on_plateau = attacker(Scripted(draw), eps=(0.4,))
    assert (on_plateau.run("fgsm", x, y).argmax(-1) == 0).all()
    assert (on_plateau.run("pgd", x, y).argmax(-1) == 1).all()
    assert "At eps 0.4, 10 of 200 PGD steps met no gradient" in caplog.text


@pytest.mark.parametrize("attack", ["fgsm", "pgd", "authors"])
def test_a_gradient_that_is_not_finite_is_an_error_and_not_robustness(attack):
    model = Scripted(lambda x, samples, noise: x.sqrt().unsqueeze(0))
    x = X.clone()
    x[4, 1] = 0
    with pytest.raises(UqflowError, match="gradient is not finite"):
        attacker(model).run(attack, x, Y)


def test_predictions_that_overflow_under_attack_are_an_error():
    model = Scripted(lambda x, samples, noise: x.where((x - X).abs() < 0.2, math.inf).unsqueeze(0))
    with pytest.raises(UqflowError, match="Predictions under fgsm are not finite"):
        attacker(model).run("fgsm", X, Y)
