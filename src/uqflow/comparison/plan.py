"""The files and specs of a comparison's jobs."""

from typing import Any

from uqflow.comparison import folder
from uqflow.comparison.contest import Contest
from uqflow.comparison.folder import EXPERIMENT, LAYOUT
from uqflow.learning.catalog import BLEND
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import Spec, job_spec
from uqflow.report.html import templates_digest


class ComparisonPlan:
    def __init__(self, config: dict[str, Any], contest: dict[str, Any]) -> None:
        self.config, self.contest = config, Contest(**contest)
        # A job reads the parsed table beside its inputs, so its spec holds that table's sums.
        self._sums = config["experiments"][EXPERIMENT]["dataset"]["sums"]

    def on_gpu(self, wanted: bool) -> list[str]:
        settings = {name: each.settings for name, each in self.contest.entrants.items()}
        return [name for name in settings if settings[name].get("on_gpu", False) == wanted]

    def tuned(self, name: str, seed: str, fold: str) -> list[str]:
        """The fit whose settings this one takes, if another chose them."""
        follows = self.contest.entrants[name].is_tuned and (seed, fold) != ("0", "0")
        return [folder.fit(name, 0, "0")] if follows else []

    def fit(self, name: str, seed: str, fold: str) -> Spec:
        candidate = self.contest.entrants[name]
        return self._spec(
            "folds:fit_fold",
            f"{name}, seed {seed}, fold {fold}",
            name,
            entry=candidate.for_job(),
            seed=int(seed),
            fold=fold,
            tuned=self.tuned(name, seed, fold),
        )

    def first_fits(self) -> dict[str, list[str]]:
        folds = list(map(str, range(self.contest.first_folds)))
        return {name: [folder.fit(name, 0, f) for f in folds] for name in self.contest.entrants}

    def race(self) -> Spec:
        contest = self.contest.model_dump(mode="json")
        return self._spec("folds:race", "the race", contest=contest, fits=self.first_fits())

    def parts(self, name: str, seed: str) -> list[str]:
        if name == BLEND:
            return [folder.assessed(member, seed) for member in self.contest.finishers]
        return [folder.fit(name, seed, fold) for fold in self.contest.folds_of(name)]

    def assess(self, name: str, seed: str) -> Spec:
        members = self.contest.finishers if name == BLEND else [name]
        job, title = "folds:assess_method", f"{name}, seed {seed}"
        parts, column = self.parts(name, seed), self.contest.coverage_by
        return self._spec(job, title, *members, name=name, parts=parts, coverage_by=column)

    def results(self) -> list[str]:
        contest = self.contest
        return [folder.assessed(n, seed) for n in contest.names for seed in contest.seeds_of(n)]

    def files(self, is_race: bool) -> list[str]:
        """One for each job that fits or assesses, by which progress is told."""
        if is_race:
            return [path for paths in self.first_fits().values() for path in paths]
        contest = self.contest
        runs = [(name, str(seed)) for name in contest.entrants for seed in contest.seeds_of(name)]
        return [path for run in runs for path in self.parts(*run)] + self.results()

    def summary(self, job: str, title: str) -> Spec:
        return job_spec(f"comparison:{job}", title, contest=self.contest.model_dump(mode="json"))

    def provenance(self) -> Spec:
        config = self.config | {"contest": self.contest.model_dump(mode="json")}
        code = [self.assess(name, "0")["code"] for name in self.contest.names]
        record = {"config": config, "raw_files": [], "fingerprint": digest([code, config])}
        return job_spec("records:record_provenance", LAYOUT.provenance, **record)

    def report(self) -> Spec:
        return job_spec("comparison:write_comparison", LAYOUT.report, templates=templates_digest())

    def _spec(self, job: str, title: str, /, *names: str, **settings: Any) -> Spec:
        modules = [module for name in names for module in self.contest.entrants[name].modules]
        return job_spec(job, title, *modules, sums=self._sums, **settings)
