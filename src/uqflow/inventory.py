"""The jobs behind some experiments' results, from the data to the scores."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from uqflow.layout import Layout
from uqflow.selection import Selection, Shown


class Job(NamedTuple):
    step: str
    """The method of `Plan` that gives its spec."""
    wildcards: tuple[str, ...]
    name: str
    """That of its log and its benchmark."""
    outputs: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]


def jobs_of(selection: Selection, sampler_runs: Iterable[tuple[str, int]]) -> list[Job]:
    """Each job once, though seeds share datasets and a sweep shares the configured model."""
    layout = Layout(selection.root)
    jobs = []
    for name, experiment in selection.experiments.items():
        for dataset in experiment.datasets.values():
            draw = Path(dataset).stem
            jobs.append(Job("dataset", (name, draw), f"dataset/{name}/{draw}", (dataset,)))
        for shown in experiment.methods.values():
            for seed in shown.seeds:
                jobs += _model_jobs(layout, shown, str(seed))
    for variant, seed in sampler_runs:
        run = (variant, str(seed))
        outputs = (layout.sampler_moments(*run), layout.sampler_seconds(*run))
        jobs.append(Job("compare_samplers", run, f"samplers/{variant}/{seed}", outputs))
    return list(dict.fromkeys(jobs))


def _model_jobs(layout: Layout, shown: Shown, seed: str) -> Iterator[Job]:
    run, name = (shown.variant, seed), f"{shown.variant}/{seed}"
    yield Job("train", run, f"train/{name}", (layout.model(*run), layout.weights(*run)))
    yield Job("predict", run, f"predict/{name}", (layout.predictions(*run),))
    yield Job("score", run, f"score/{name}", (layout.scores(*run),))
    for attack in shown.attacks:
        each = (*run, attack)
        yield Job("attack", each, f"attack/{name}.{attack}", (layout.attacked(*each),))
        yield Job("score_attack", each, f"score/{name}.{attack}", (layout.attack_scores(*each),))
