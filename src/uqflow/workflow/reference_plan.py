"""The inputs and specs of the jobs that write the snapshot, and that compare a run with it."""

from typing import Any

from uqflow.errors import UqflowError
from uqflow.inventory import jobs_of
from uqflow.reference.contents import kept_files, needs_scores_alone
from uqflow.report.caveats import caveat
from uqflow.workflow.fingerprint import digest, without_libraries
from uqflow.workflow.plan import Spec, job_spec
from uqflow.workflow.summary_plan import SummaryPlan
from uqflow.workflow.targets import TARGETS

NOT_SETTINGS = ("code", "title", "local_files")
"""A data file's content is checked against a sum in the code, wherever the file lies."""


class ReferencePlan:
    def __init__(self, summaries: SummaryPlan, claims: dict[str, Any]) -> None:
        self.summaries, self.plan, self.claims = summaries, summaries.plan, claims

    def inputs(self, experiment: str) -> list[str]:
        self._refuse_departures(experiment)
        runs = self.summaries.sampler_runs([experiment])
        return [
            *self.summaries.whole(experiment).score_files(),
            *(self.plan.layout.sampler_seconds(*run) for run in runs),
            *self._copied_files(experiment),
        ]

    def record(self, experiment: str | None = None) -> Spec:
        """Without an experiment, the job only makes the snapshot's summaries anew."""
        return job_spec(
            "record_reference",
            "the reference results",
            experiment=experiment and self._recording(experiment),
            expected={name: e.beyond for name, e in self.summaries.defaults.experiments.items()},
            claims=self.claims,
        )

    def verify(self) -> Spec:
        experiments = {
            name: {
                "fingerprint": self.fingerprint(name),
                "obstacle": self._obstacle(name),
                "seeds": self.plan.seeds(name) if name in self.plan.experiments else (),
            }
            for name in self.summaries.defaults.experiments
        }
        return job_spec("verify", "verify", root=self.plan.layout.root, experiments=experiments)

    def fingerprint(self, experiment: str) -> dict[str, str]:
        """Of its jobs' specs under config/config.yaml, less all that follows the machine."""
        plan = self.summaries.defaults
        summaries = SummaryPlan(plan)
        jobs = jobs_of(summaries.whole(experiment), summaries.sampler_runs([experiment]))
        specs = {job.name: getattr(plan, job.step)(*job.wildcards) for job in jobs}
        settings = {
            name: {key: value for key, value in spec.items() if key not in NOT_SETTINGS}
            for name, spec in specs.items()
        }
        code = sorted({without_libraries(spec["code"]) for spec in specs.values()})
        return {"code": digest(code), "config": digest(settings)}

    def _recording(self, name: str) -> dict[str, Any]:
        return {
            "name": name,
            "fingerprint": self.fingerprint(name),
            "config": self.plan.experiments[name].model_dump(mode="json")
            | {"seeds": self.plan.seeds(name)},
            "raw_files": sorted(self.plan.raw_files(name)),
            "selection": self.summaries.whole(name).model_dump(mode="json"),
            "samplers": self.summaries.sampler_runs([name]),
            "copied": self._copied_files(name),
        }

    def _copied_targets(self, experiment: str) -> list[str]:
        return [
            name
            for name in self.summaries.available
            if experiment in TARGETS[name].experiments and not needs_scores_alone(name)
        ]

    def _copied_files(self, experiment: str) -> list[str]:
        layout = self.plan.layout
        return [f for name in self._copied_targets(experiment) for f in kept_files(layout, name)]

    def _refuse_departures(self, experiment: str) -> None:
        """The experiments that share a copied figure or table with it count too."""
        defaults = self.summaries.defaults
        shown = (e for name in self._copied_targets(experiment) for e in TARGETS[name].experiments)
        for name in [experiment, *(name for name in shown if name in defaults.experiments)]:
            if reason := self._obstacle(name) or self._departure(name):
                subject = "" if name == experiment else f", which shares figures with {name}"
                raise UqflowError(
                    f"Cannot record {experiment}{subject}: {reason}. The reference holds only "
                    "config/config.yaml as it stands, on the papers' data and at their step "
                    "counts. Leave out the --config or --configfile that changes it."
                )

    def _obstacle(self, name: str) -> str:
        """Why this run's results cannot stand for the reference's. Empty if they can."""
        if name not in self.plan.experiments or not self.plan.entries[name]:
            return "it is switched off"
        if self.plan.config.use_best_lambda and self.plan.swept(name):
            return "use_best_lambda is set"
        experiment = self.summaries.whole(name).experiments[name]
        return caveat(experiment.stand_in, experiment.reduced)

    def _departure(self, name: str) -> str:
        """A rebuild may have other seeds or fewer methods, and a recording may not."""
        defaults = self.summaries.defaults
        if self.plan.experiments[name] != defaults.experiments.get(name):
            return "its settings are not the default ones"
        if self.plan.seeds(name) != defaults.seeds(name):
            return "its seeds are not the default ones"
        return ""
