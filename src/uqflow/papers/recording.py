"""The inputs and specs of the jobs that write the snapshot, and that check it or a run."""

from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.layout import Layout
from uqflow.papers.plan import PaperPlan
from uqflow.pipeline.plan import TUNING_SEED, Plan, Spec
from uqflow.pipeline.reference.stamps import Stamp, stamp_of
from uqflow.report.labels import caveat
from uqflow.report.selection import Selection


class ReferencePlan:
    def __init__(
        self, papers: PaperPlan, claims: dict[str, Any], thorough: dict[str, Any] | None = None
    ) -> None:
        """`thorough` is the default config with all the seeds that may be recorded."""
        self.papers, self.plan, self.claims = papers, papers.plan, claims
        self._thorough = thorough or papers.default_config

    def inputs(self, experiment: str) -> list[str]:
        self._refuse_departures(experiment)
        return [
            *self._runs(experiment).score_files(),
            *(self.plan.layout.sampler_seconds(*run) for run in self._sampler_runs(experiment)),
            *self._runs(experiment).curve_files(),
        ]

    def record(self, name: str | None = None) -> Spec:
        """Without an experiment, the job only makes the snapshot's summaries anew."""
        experiment = name and {
            "name": name,
            "is_whole": self._is_whole(name),
            "further_runs": sorted(self._recordable(name) - _runs_in(self.plan, name)),
            "raw_files": sorted(self.plan.raw_files(name)),
            "selection": self._runs(name).model_dump(mode="json"),
            "samplers": self._sampler_runs(name),
            "files": self._files(name),
            "stamps": self._stamps(name),
        }
        return self._spec("record_reference", experiment=experiment, claims=self.claims)

    def verify(self) -> Spec:
        experiments = {
            name: {
                "obstacle": self._obstacle(name),
                "seeds": sorted({seed for _, seed in _runs_in(self.plan, name)}),
            }
            for name in self.papers.defaults.experiments
        }
        return self._spec("verify", root=self.plan.layout.root, experiments=experiments)

    def probe(self) -> Spec:
        return self._spec("probe")

    def stamp(self) -> Spec:
        names = self.papers.defaults.experiments
        return self._spec("stamp", stamps={name: self._stamps(name) for name in names})

    def _stamps(self, name: str) -> dict[str, Stamp]:
        """They are taken as the run is planned, which holds its jobs to that very code."""
        defaults = self.papers.defaults
        whole = PaperPlan(defaults).whole(name).experiments
        methods = whole[name].methods if whole else {}
        return {key: stamp_of(defaults, defaults.variants[s.variant]) for key, s in methods.items()}

    def _spec(self, job: str, **settings: Any) -> Spec:
        """These jobs go by config/config.yaml as it stands. They run whenever they are asked for,
        so they need no digest."""
        config = self.papers.default_config
        return {"job": job, "title": job, "prints": True, "config": config, **settings}

    def _is_whole(self, name: str) -> bool:
        return _runs_in(self.plan, name) >= _runs_in(self.papers.defaults, name)

    def _recordable(self, name: str) -> set[tuple[str, int]]:
        return _runs_in(self.papers.defaults, name) | _runs_in(Plan(self._thorough), name)

    def _runs(self, name: str) -> Selection:
        """The lambda sweep goes with the seed that runs it."""
        selection = self.papers.whole(name)
        if any(
            TUNING_SEED in self.plan.seeds_of(v) for v in self.plan.swept(name)[:1]
        ) or self._is_whole(name):
            return selection
        whole = selection.experiments[name]
        methods = {key: whole.methods[key] for key in self.plan.entries[name]}
        part = whole.model_copy(update={"methods": methods})
        return selection.model_copy(update={"experiments": {name: part}})

    def _sampler_runs(self, name: str) -> list[tuple[str, int]]:
        return self.papers.sampler_runs([name] if self._is_whole(name) else [])

    def _files(self, name: str) -> list[tuple[str, int, str]]:
        """What the snapshot keeps of each run besides its metrics, as paths inside the run."""
        inside, entries = Layout("."), self._runs(name).entries
        runs = dict.fromkeys((shown.variant, seed) for shown in entries for seed in shown.seeds)
        return [(*run, inside.curves(*run)) for run in runs] + [
            (*run, inside.sampler_moments(*run)) for run in self._sampler_runs(name)
        ]

    def _refuse_departures(self, name: str) -> None:
        if self.plan.config.reuse:
            raise UqflowError("Reused scores cannot be recorded again. Leave out reuse.")
        if reason := self._obstacle(name) or self._departure(name):
            raise UqflowError(
                f"Cannot record {name}: {reason}. The reference holds only "
                "config/config.yaml as it stands, on the papers' data and at their step "
                "counts. Leave out the --config or --configfile that changes it."
            )

    def _obstacle(self, name: str) -> str:
        """Why this run's results cannot stand for the reference's. Empty if they can."""
        if name not in self.plan.experiments or not self.plan.entries[name]:
            return "it is switched off"
        if self.plan.config.use_best_lambda and self.plan.swept(name):
            return "use_best_lambda is set"
        experiment = self.papers.whole(name).experiments[name]
        return caveat(experiment.stand_in, experiment.reduced)

    def _departure(self, name: str) -> str:
        """Seeds come from the config, so that none can be picked for its result."""
        defaults = self.papers.defaults
        ours, theirs = (_without_seeds(plan, name) for plan in (self.plan, defaults))
        if ours != theirs:
            return "its settings are not the default ones"
        if _runs_in(self.plan, name) - self._recordable(name):
            return "its seeds are not among the default ones, or those of config/thorough.yaml"
        return ""


def _runs_in(plan: Plan, experiment: str) -> set[tuple[str, int]]:
    entries = plan.entries.get(experiment, {})
    return {(name, seed) for name, variant in entries.items() for seed in plan.seeds_of(variant)}


def _without_seeds(plan: Plan, experiment: str) -> dict[str, Any]:
    seeds: Any = {"seeds": True, "methods": {"__all__": {"seeds"}}}
    return plan.experiments[experiment].model_dump(exclude=seeds)
