"""The inputs and specs of the papers' figures, tables, claims and report."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

from uqflow.core.errors import UqflowError
from uqflow.core.files import read_json
from uqflow.papers.exhibits import EXHIBITS
from uqflow.pipeline.claims.schema import parse_claims
from uqflow.pipeline.exhibits import STUDY_KINDS, Exhibit, obstacle
from uqflow.pipeline.plan import TUNING_SEED, Plan, Spec, job_spec
from uqflow.pipeline.reference.reuse import Shelf
from uqflow.pipeline.results_plan import ResultsPlan
from uqflow.pipeline.variants import Variant
from uqflow.report.html import templates_digest
from uqflow.report.labels import caveat
from uqflow.report.selection import Recorded, Selection, Shown

PAPER_STEPS = {
    "cdn_mnist": 20_000,
    "cdn_fashion": 20_000,
    "cdn_cubic": 10_000,
    "cdn_hetero": 10_000,
}


class PaperPlan(ResultsPlan):
    def __init__(
        self,
        plan: Plan,
        default_config: dict[str, Any] | None = None,
        lambda_choice: Callable[[str], str] | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        """`lambda_choice` gives the file of an experiment's sweep, once Snakemake has made it.

        The runs on the `shelf` are not trained again.
        """
        super().__init__(plan)
        self.shelf = shelf
        self.lambda_choice = lambda_choice or plan.layout.lambda_choice
        self.default_config = default_config or {"experiments": {}}
        self.catalog = {
            f"{name}_{kind}": replace(exhibit, experiments=(name,))
            for name in plan.experiments
            for kind, exhibit in STUDY_KINDS.items()
        } | EXHIBITS
        self.available = [name for name in EXHIBITS if not self.obstacle(name)]

    def obstacle(self, name: str) -> str:
        """Why an exhibit cannot be made. Empty if it can."""
        exhibit = self.catalog[name]
        if name not in EXHIBITS:
            experiment, _, kind = name.rpartition("_")
            variants = list(self.plan.entries[experiment].values())
            if reason := obstacle(kind, self.plan.experiments[experiment], variants):
                return f"{experiment} has no {name}, because {reason}."
        if not exhibit.experiments or any(self._entries(exhibit, e) for e in exhibit.experiments):
            return ""
        return (
            f"This config leaves nothing for {name} to show. Enable "
            f"{' or '.join(exhibit.experiments)}, with the methods that it compares."
        )

    @cached_property
    def defaults(self) -> Plan:
        return Plan(self.default_config)

    def exhibits(self, beyond: bool = False) -> list[str]:
        return [name for name in self.available if self._is_beyond(name) == beyond]

    def outputs(self, *names: str) -> list[str]:
        """The exhibits' files, and their provenance."""
        files: list[str] = []
        for name in names:
            if reason := self.obstacle(name):
                raise UqflowError(reason)
            exhibit, part = self.catalog[name], self.layout.part(self._is_beyond(name))
            files += exhibit.files(self.layout, name)
            files.append(
                (part if name in EXHIBITS else self.layout.study(*exhibit.experiments)).provenance
            )
            files += self.winners_in_use(exhibit.experiments)
        return list(dict.fromkeys(files))

    def winners_in_use(self, experiments: Collection[str]) -> list[str]:
        """A target asks for these itself. Snakemake would not make one just to find that a
        finished table should have used it."""
        used = (name for name in experiments if name in self.plan.experiments)
        swept = (
            name for name in used if self.plan.config.use_best_lambda and self.plan.swept(name)
        )
        return list(map(self.layout.lambda_choice, swept))

    def of_paper(self, prefix: str) -> list[str]:
        return self.outputs(
            *(
                name
                for name in self.exhibits()
                if (*EXHIBITS[name].experiments, name)[0].startswith(prefix)
            )
        )

    def beyond_outputs(self) -> list[str]:
        if not self.experiments(beyond=True):
            raise UqflowError("This config enables no experiment with `beyond: true`. Enable one.")
        own = self.layout.part(beyond=True)
        return [own.metrics, own.provenance, *self.outputs(*self.exhibits(beyond=True))]

    def exhibit(self, name: str) -> Spec:
        exhibit = self.catalog[name]
        job, make = f"exhibits:make_{exhibit.kind}", f"uqflow.{exhibit.make}"
        settings: Spec = {"selection": self.select(exhibit).model_dump(mode="json")}
        if exhibit.kind == "figure":
            settings["figures"] = self.plan.config.figures.model_dump()
            settings["caption"] = f"{exhibit.title}. {exhibit.caption}"
        return job_spec(job, name, make.partition(":")[0], make=make, **settings)

    def described(self, names: Collection[str]) -> list[dict[str, Any]]:
        """What a report says of each."""
        keys = "kind", "title", "caption", "is_main"
        return [{"name": n} | {key: getattr(self.catalog[n], key) for key in keys} for n in names]

    def exhibit_inputs(self, name: str) -> list[str]:
        self.outputs(name)
        exhibit, layout = self.catalog[name], self.layout
        selection = self.select(exhibit)
        files = [*selection.score_files(), *selection.curve_files()]
        if exhibit.study == "lambda":
            files += map(layout.lambda_choice, selection.experiments)
        if exhibit.study == "samplers":
            for shown in selection.entries:
                (seed,) = shown.seeds
                files.append(
                    shown.sampler_layout(layout, seed).sampler_moments(shown.variant, seed)
                )
        return files

    def lambda_choices(self) -> list[str]:
        """Snakemake lets a spec read a sweep's winner only if the job has it as an input."""
        if not self.plan.config.use_best_lambda:
            return []
        return [self.lambda_choice(name) for name in self.experiments() if self.plan.swept(name)]

    def claims(self, content: dict[str, Any]) -> Spec:
        """`content` is that of config/claims.yaml. A mistake in it stops the run before any job."""
        parse_claims(content)
        experiments = self.everything().experiments
        return job_spec(
            "papers:judge_claims",
            "claims.csv",
            claims=content,
            fixed_data=[
                n for n in experiments if not self.plan.experiments[n].dataset.varies_with_seed
            ],
            caveats={name: caveat(e.stand_in, e.reduced) for name, e in experiments.items()},
        )

    def report(self) -> Spec:
        return job_spec(
            "reports:write_report",
            "report.html",
            selection=self.everything().model_dump(mode="json"),
            exhibits=self.described(self.exhibits()),
            samplers=self.sampler_runs(self.experiments()),
            templates=templates_digest(),
        )

    def report_inputs(self) -> list[str]:
        runs = self.sampler_runs(self.experiments())
        seconds = [self.layout.sampler_seconds(*run) for run in runs]
        parts = self.outputs(*self.exhibits())
        return [self.layout.claims, *parts, *seconds, *self.lambda_choices()]

    def sampler_runs(self, experiments: Collection[str]) -> list[tuple[str, int]]:
        """Those that this run makes itself."""
        return [
            (shown.variant, shown.seeds[0])
            for name, experiment in self.select(EXHIBITS["audit_sampler"]).experiments.items()
            if name in experiments
            for shown in experiment.methods.values()
            if shown.sampler_layout(self.layout, shown.seeds[0]) == self.layout
        ]

    def select(self, exhibit: Exhibit) -> Selection:
        experiments = {}
        for experiment in exhibit.experiments:
            entries = self._entries(exhibit, experiment)
            methods = {name: self._show_in(exhibit, variant) for name, variant in entries.items()}
            if methods:
                experiments[experiment] = self._show_experiment(experiment, methods)
        return Selection(root=self.layout.root, experiments=experiments)

    def _show_in(self, exhibit: Exhibit, variant: Variant) -> Shown:
        if exhibit.study == "lambda":
            return self._show(variant, (TUNING_SEED,), True, ())
        shown = self._show(
            self._with_chosen_lambda(variant),
            self.plan.seeds_of(variant)[: 1 if exhibit.study else None],
            bool({*variant.entry.groups} & {*exhibit.groups}),
            self._attacks(exhibit, variant),
        )
        return shown if exhibit.metrics_alone else shown.with_curves()

    def _is_beyond(self, exhibit: str) -> bool:
        return not {*self.catalog[exhibit].experiments}.isdisjoint(self.experiments(beyond=True))

    def _entries(self, exhibit: Exhibit, experiment: str) -> dict[str, Variant]:
        if experiment not in self.plan.experiments:
            return {}
        if exhibit.study == "lambda":
            return {trial.name: trial for trial in self.plan.lambda_trials(experiment).values()}
        return {
            name: variant
            for name, variant in self.plan.entries[experiment].items()
            if exhibit.only_method in (None, variant.recipe.method)
            and ({*variant.entry.groups} & {*exhibit.groups} or self._attacks(exhibit, variant))
        }

    def _attacks(self, exhibit: Exhibit, variant: Variant) -> tuple[str, ...]:
        experiment = self.plan.experiments[variant.experiment]
        if experiment.attacks is None or experiment.task == "regression":
            return ()
        attacks = (a for group in variant.entry.groups for a in exhibit.attacked.get(group, ()))
        return tuple(dict.fromkeys(attacks))

    def _all_attacks(self, variant: Variant) -> tuple[str, ...]:
        exhibits = (e for e in self.catalog.values() if variant.experiment in e.experiments)
        return tuple(sorted({a for each in exhibits for a in self._attacks(each, variant)}))

    def _recorded(self, variant: Variant, seeds: tuple[int, ...]) -> Recorded | None:
        if self.shelf is None:
            return None
        # A sweep's trials are never attacked, unless the winner takes its entry's place.
        is_trial = variant.name not in self.plan.entries[variant.experiment]
        is_attacked = not is_trial or self.plan.config.use_best_lambda
        attacks = self._all_attacks(variant) if is_attacked else ()
        return self.shelf.take(self.plan, variant, seeds, attacks)

    def _reused_seeds(self, names: list[str]) -> dict[str, tuple[int, ...]]:
        if self.shelf is None:
            return {}
        variants = (v for v in self.plan.variants.values() if v.experiment in names)
        found = {v.id: self._recorded(v, self.plan.seeds_of(v)) for v in variants}
        return {name: each.seeds for name, each in found.items() if each and each.seeds}

    def _with_chosen_lambda(self, variant: Variant) -> Variant:
        if not (
            self.plan.config.use_best_lambda and variant in self.plan.swept(variant.experiment)
        ):
            return variant
        choice = read_json(self.lambda_choice(variant.experiment))
        return variant.at_lambda(choice["best"])

    def _is_reduced(self, name: str, methods: dict[str, Shown]) -> bool:
        """Whether anything shown departs from config/config.yaml, or from the paper's steps."""
        experiment, defaults = self.plan.experiments[name], self.defaults
        if name not in defaults.experiments:
            return False
        if experiment.training.steps < PAPER_STEPS.get(name, 0):
            return True
        default = defaults.experiments[name]
        if experiment.dataset != default.dataset:
            return True
        if experiment.attacks != default.attacks and any(s.attacks for s in methods.values()):
            return True
        return any(
            _scale(self.plan.variants[shown.variant]) != _scale(defaults.variants[shown.variant])
            for shown in methods.values()
            if shown.variant in defaults.variants
        )


def _scale(variant: Variant) -> tuple[object, ...]:
    """A variant's settings, less the choice of sampling engine, which follows the hardware."""
    recipes = (variant.recipe, *variant.alternatives)
    return [recipe.model_dump(exclude={"options": {"engine"}}) for recipe in recipes], variant.draws
