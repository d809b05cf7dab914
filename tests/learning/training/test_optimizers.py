"""`training`'s optimiser, schedule, weight decay and augmentation."""

import copy

import pytest
import torch
from torch import nn, optim
from torch.optim import lr_scheduler

from tiny_models import fingerprint, recipe, shape, training_data
from uqflow.core.errors import UqflowError
from uqflow.learning.catalog import NETWORKS
from uqflow.learning.recipe import Shape
from uqflow.learning.training.augmentation import Augmentation
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.fit import build, fit
from uqflow.learning.training.pixels import Pixels
from uqflow.learning.training.session import Batch, TrainingData

STEPS, RATE, DECAY = 40, 0.05, 0.1
OPTIMIZERS = {
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "sgd": lambda *given, **named: optim.SGD(*given, momentum=0.9, nesterov=True, **named),
}
SCHEDULES = {
    "cosine": lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS),
    "step": lambda o: lr_scheduler.MultiStepLR(o, [20, 30]),
    "warmup_cosine": lambda o: lr_scheduler.SequentialLR(
        o, [lr_scheduler.LinearLR(o, 1 / 2, 1, 1), lr_scheduler.CosineAnnealingLR(o, 38)], [2]
    ),
}
IMAGES = Shape(task="classification", inputs=48, classes=3, image_shape=(3, 4, 4))
BYTES = torch.randint(256, (24, 48), generator=torch.Generator().manual_seed(0)).byte()
AUGMENT = [{"RandomCrop": {"size": 4, "padding": 1}}, "RandomHorizontalFlip"]


def images(x):
    rows = Batch(x, torch.arange(24) % 3)
    return TrainingData(rows, rows, x, (0.0, 1.0))


# An ensemble's gradients are written out, and a plain network's come from autograd.
@pytest.mark.parametrize("method", ["map", "ensemble"])
@pytest.mark.parametrize(("optimizer", "schedule"), list(zip(OPTIMIZERS, SCHEDULES, strict=True)))
def test_training_ends_where_torchs_own_would(method, optimizer, schedule):
    options = {"members": 1, "adversarial": 0} if method == "ensemble" else {}
    training = {"optimizer": optimizer, "schedule": schedule, "weight_decay": DECAY}
    settings = recipe(method, options, steps=STEPS, learning_rate=RATE, **training)
    data, twin = training_data(rows=32), copy.deepcopy(build(settings, shape()))
    theirs = OPTIMIZERS[optimizer](twin.parameters(), lr=RATE, weight_decay=DECAY)
    rates = SCHEDULES[schedule](theirs)
    for _ in range(STEPS):
        theirs.zero_grad()
        nn.functional.cross_entropy(twin.draw(data.train.x, 1, None)[0], data.train.y).backward()
        theirs.step()
        rates.step()
    ours = fit(settings, shape(), data, 0).model
    torch.testing.assert_close(ours.state_dict(), twin.state_dict(), atol=1e-4, rtol=1e-3)


class Killed(Checkpoint):
    def is_due(self):
        return True

    def save(self, tensors, facts):
        super().save(tensors, facts)
        raise InterruptedError


@pytest.mark.parametrize("method", ["map", "hybrid"])
def test_an_augmented_and_scheduled_run_resumes_exactly(method, tmp_path):
    def run(checkpoint=None, **changes):
        training = {"optimizer": "sgd", "schedule": "cosine", "augment": AUGMENT} | changes
        brief = {"m_steps": 2, "draws": 10, "warmup": 5, "round_warmup": 5, "max_tree_depth": 2}
        settings = recipe(method, brief if method == "hybrid" else {}, steps=6, **training)
        return fingerprint(fit(settings, IMAGES, images(BYTES / 255), 0, checkpoint))

    for _ in range(2):
        with pytest.raises(InterruptedError):
            run(Killed(tmp_path / "checkpoint", "same"))
    before = torch.get_rng_state()
    whole = run()
    assert run(Checkpoint(tmp_path / "checkpoint", "same")) == whole
    assert torch.get_rng_state().equal(before)
    for change in ({"augment": []}, {"schedule": "constant"}, {"optimizer": "adam"}):
        assert run(**change) != whole


def test_each_image_of_a_batch_gets_its_own_draw():
    image = BYTES[0] / 255
    changed = Augmentation(["RandomHorizontalFlip"], (3, 4, 4))(image.expand(2, 20, -1), 0)
    is_flipped = (changed == image.view(3, 4, 4).flip(2).flatten()).all(-1)
    assert (is_flipped ^ (changed == image).all(-1)).all() and 10 < is_flipped.sum() < 30


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        ("RandomHorizontalFlop", "Did you mean 'RandomHorizontalFlip'"),
        ("RandomCrop", "cannot build RandomCrop"),
        ({"RandomCrop": {"size": 3}}, "must keep their shape"),
        ({"MixUp": {"num_classes": 3}}, "MixUp fails on one image"),
    ],
)
def test_a_transform_that_cannot_serve_is_refused(augment, message):
    with pytest.raises(UqflowError, match=message):
        Augmentation([augment], (3, 4, 4))(BYTES / 255, 0)


@pytest.mark.parametrize(
    "method", ["ensemble", "dpn", "laplace", "sngp", "hybrid", "hybrid_gp", "knn", "mahalanobis"]
)
def test_images_held_as_bytes_give_the_model_that_floats_do(method):
    options = NETWORKS[method].brief_options | ({"features": 16} if method == "sngp" else {})
    settings = recipe(method, options, steps=2, batch_size=8, patience=3)
    floats, held = (fit(settings, IMAGES, images(x), 0) for x in (BYTES / 255, Pixels(BYTES)))
    assert fingerprint(held) == fingerprint(floats)
