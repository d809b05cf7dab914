"""One side of `whole_run.py`: it runs the jobs of whichever uqflow is on its path, cut short.

It reads one request a line. It answers "null" to offer the other side a turn, and at the end of a
job with the CPU seconds that the whole job would take.
"""

import importlib
import itertools
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import yaml

from uqflow.jobs import attack, predict, train

TURN, PREDICTED_ROWS, ATTACKED_IMAGES, ATTACK_DRAWS = 20, 500, 500, 3
clock = time.process_time
IS_LAYERED = (Path(train.__file__).parents[1] / "core").is_dir()


def imported(name: str, release: str, layered: str) -> Any:
    return getattr(importlib.import_module(f"uqflow.{layered if IS_LAYERED else release}"), name)


Session = imported("Session", "training.session", "learning.training.session")
whole_iterate, whole_predict, whole_attack = Session.iterate, predict.predict, attack.Attacker.run
left_out = 0.0
"""The CPU seconds of the current job's work that was not done."""
timed_steps = 0


def answer(seconds: float | None) -> str:
    print(json.dumps(seconds), flush=True)
    return sys.stdin.readline()


def short_iterate(session: Any, count: int, state: Any, what: str) -> Iterator[int]:
    """Take `timed_steps` steps to settle, and as many again to stand for the rest."""
    global left_out
    loop = whole_iterate(session, count, state, what)
    if what != "step" or count <= 2 * timed_steps:
        yield from loop
        return
    for step in itertools.islice(loop, 2 * timed_steps):
        if step == timed_steps:
            started = clock()
        yield step
        if step % TURN == 0:
            answer(None)
    left_out += (clock() - started) * (count / timed_steps - 2)


def short_predict(model: Any, x: Any, y: Any, *given: Any, **named: Any) -> Any:
    global left_out
    started, rows = clock(), min(len(x), PREDICTED_ROWS)
    result = whole_predict(model, x[:rows], None if y is None else y[:rows], *given, **named)
    left_out += (clock() - started) * (len(x) / rows - 1)
    answer(None)
    return result


def short_attack(attacker: Any, protocol: str, x: Any, y: Any) -> Any:
    """The authors' attacks repeat over draws, and the others over radii."""
    global left_out
    rows, radii = min(len(x), ATTACKED_IMAGES), attacker.settings.eps
    if protocol.startswith("authors"):
        short, scale = replace(attacker, draws=ATTACK_DRAWS), attacker.draws / ATTACK_DRAWS
    else:
        # PGD takes no steps at a radius of 0.
        every = radii if protocol == "fgsm" else tuple(filter(None, radii))
        some = every[::5] if protocol == "fgsm" else every[len(every) // 3 :][:1]
        short = replace(attacker, settings=attacker.settings.model_copy(update={"eps": some}))
        scale = len(every) / len(some)
    started, before = clock(), attacker.noise.generator.get_state()
    result = whole_attack(short, protocol, x[:rows], y[:rows])
    if protocol.startswith("authors") and torch.equal(attacker.noise.generator.get_state(), before):
        scale = 1  # A model without noise is attacked once.
    left_out += (clock() - started) * (scale * len(x) / rows - 1)
    return result


def serve(checkout: Path, scratch: Path) -> None:
    global left_out, timed_steps
    imported("tune_heap", "heap", "core.heap")()
    config = yaml.safe_load((checkout / "config/config.yaml").read_text())
    plan = imported("Plan", "workflow.plan", "pipeline.plan")(config | {"device": "cpu"})
    Session.iterate, predict.predict = short_iterate, short_predict
    attack.Attacker.run = short_attack
    line = answer(0.0)
    while line:
        kind, variant, protocol, dataset, timed_steps = json.loads(line)
        paths = [Path(dataset), scratch / variant / "model.json"]
        paths += [] if kind == "train" else [scratch / "result.npz"]
        paths[1].parent.mkdir(parents=True, exist_ok=True)
        spec = getattr(plan, kind)(variant, "0", *filter(None, [protocol]))
        started, left_out = clock(), 0.0
        {"train": train, "predict": predict, "attack": attack}[kind].run(spec, *paths)
        line = answer(clock() - started + left_out)


if __name__ == "__main__":
    serve(*map(Path, sys.argv[1:]))
