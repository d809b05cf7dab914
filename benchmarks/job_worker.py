"""One side of `job_race.py`: it runs the jobs of whichever uqflow is on its path, each in a fork.

It reads one request a line. It answers to offer the other sides a turn, and at the end of a job
with the CPU seconds of the whole job. Every answer names the kernels that the job has loaded.
"""

import gc
import importlib
import itertools
import json
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numba
import torch

LIBRARIES = (
    "arviz_stats.base",
    "pydantic.main",
    "safetensors.torch",
    "torch.fx.experimental.symbolic_shapes",
)
"""With numba and torch, what the workflow imports before it forks."""
TURN_SECONDS, FIRST_ROWS, ROWS, ATTACK_DRAWS = 0.1, 100, 500, 2
clock = time.process_time


def fused_adam(optimizer: Any, gradients: list[Any]) -> None:
    pairs = zip(gradients, optimizer.parameters, strict=True)
    optimizer.descend([torch.as_tensor(slope).reshape(like.shape) for slope, like in pairs])


KERNELS = {
    "gradients": ("backprop_loops", "learning.training.backprop", "suits_backprop", lambda *_: 0),
    "Adam": ("adam_step", "learning.training.adam", "Adam.apply", fused_adam),
    "CDN draws": ("hyper_loops", "methods.cdn", "LARGE_BATCH", math.inf),
}
"""The file whose import shows that a job uses each, and the assignment that switches it off."""


def assign(module: str, name: str, value: Any) -> Any:
    """Returns what was there."""
    *owner, last = name.split(".")
    holder = importlib.import_module(f"uqflow.{module}")
    holder = getattr(holder, *owner) if owner else holder
    before = getattr(holder, last)
    setattr(holder, last, value)
    return before


def as_method(bound: Any) -> Any:
    return lambda *given: bound(*given)


def answer(seconds: float | None) -> None:
    loaded = {name.rpartition(".")[2] for name in sys.modules if ".kernels." in name}
    # A CDN's training shares its loops with the draws, which it does not use.
    loaded -= {"hyper_loops"} if "backprop_loops" in loaded else set()
    used = [kernel for kernel, (file, *_) in KERNELS.items() if file in loaded]
    print(json.dumps([seconds, used]), file=sys.__stdout__, flush=True)
    if seconds is None:
        sys.stdin.readline()


class Shortcut:
    """Does a part of a job's loops, and adds up the CPU seconds of the rest. 0 `steps` is all."""

    def __init__(self, steps: int) -> None:
        self.steps, self.left_out = steps, 0.0
        self.iterate = assign(
            "learning.training.session", "Session.iterate", as_method(self.some_steps)
        )
        if steps:
            self.predict = assign("learning.prediction", "predict", self.some_rows)
            self.attack = assign("learning.attacks", "Attacker.run", as_method(self.some_attacks))

    def some_steps(self, session: Any, count: int, state: Any, what: str) -> Iterator[int]:
        """Take `steps` steps to settle, and as many again to stand for the rest."""
        steps = self.steps if what == "step" and 0 < 2 * self.steps < count else math.inf
        loop, turn = self.iterate(session, count, state, what), clock()
        for step in itertools.takewhile(lambda step: step < 2 * steps, loop):
            if step == steps:
                started = clock()
            yield step
            if step == 0 or clock() - turn > TURN_SECONDS:
                answer(None)
                turn = clock()
        if steps < math.inf:
            self.left_out += (clock() - started) * (count / steps - 2)

    def some_rows(self, model: Any, x: Any, y: Any, *given: Any, **named: Any) -> Any:
        def first(rows: int) -> Any:
            return self.predict(model, x[:rows], y if y is None else y[:rows], *given, **named)

        if len(x) <= 2 * ROWS:
            return first(len(x))
        first(FIRST_ROWS)  # It loads the kernels, whose time must not be scaled up.
        answer(None)
        started, result = clock(), first(ROWS)
        self.left_out += (clock() - started) * ((len(x) - FIRST_ROWS) / ROWS - 1)
        return result

    def some_attacks(self, attacker: Any, protocol: str, x: Any, y: Any) -> Any:
        """The authors' attacks repeat over draws, and the others over radii."""
        radii = attacker.settings.eps
        if protocol.startswith("authors"):
            short, scale = replace(attacker, draws=ATTACK_DRAWS), attacker.draws / ATTACK_DRAWS
        else:
            # PGD takes no steps at a radius of 0.
            every = radii if protocol == "fgsm" else tuple(filter(None, radii))
            some = every[::5] if protocol == "fgsm" else every[:1]
            short = replace(attacker, settings=attacker.settings.model_copy(update={"eps": some}))
            scale = len(every) / len(some)
        brief = short.settings.model_copy(update={"eps": short.settings.eps[:1], "pgd_steps": 1})
        self.attack(replace(short, settings=brief, draws=1), protocol, x[:ROWS], y[:ROWS])
        answer(None)
        started, before = clock(), attacker.noise.generator.get_state()
        result = self.attack(short, protocol, x[:ROWS], y[:ROWS])
        if protocol.startswith("authors") and before.equal(attacker.noise.generator.get_state()):
            scale = 1  # A model without noise is attacked once.
        self.left_out += (clock() - started) * (scale * max(1, len(x) / ROWS) - 1)
        return result


def run_job(arguments: list[str], steps: int, without: str | None) -> None:
    from uqflow.jobs.__main__ import main

    if without:
        assign(*KERNELS[without][1:])
    shortcut = Shortcut(steps)
    if main(*arguments) == 0:
        answer(clock() + shortcut.left_out)
        os._exit(0)


if __name__ == "__main__":
    for library in LIBRARIES:
        importlib.import_module(library)
    numba.njit(lambda: 0)()
    gc.freeze()
    for line in sys.stdin:
        if os.fork() == 0:
            run_job(*json.loads(line))
            os._exit(1)
        if os.wait()[1]:
            sys.exit(1)
