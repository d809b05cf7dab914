"""The inputs and specs of the jobs that gather many models' results."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

from uqflow.claims.schema import parse_claims
from uqflow.data.settings import Images
from uqflow.errors import UqflowError
from uqflow.files import read_json
from uqflow.report.caveats import caveat
from uqflow.report.templates import templates_digest
from uqflow.selection import Selection, Shown, ShownExperiment
from uqflow.workflow.fingerprint import digest
from uqflow.workflow.plan import Plan, Spec, job_spec
from uqflow.workflow.targets import TARGETS, Target
from uqflow.workflow.variants import LAMBDA, Variant

PAPER_STEPS = {
    "cdn_mnist": 20_000,
    "cdn_fashion": 20_000,
    "cdn_cubic": 10_000,
    "cdn_hetero": 10_000,
}


class SummaryPlan:
    def __init__(
        self,
        plan: Plan,
        default_config: dict[str, Any] | None = None,
        lambda_choice: Callable[[str], str] | None = None,
    ) -> None:
        """`lambda_choice` gives the file of an experiment's sweep, once Snakemake has made it."""
        self.plan = plan
        self.layout = plan.layout
        self.lambda_choice = lambda_choice or plan.layout.lambda_choice
        self._default_config = default_config or {"experiments": {}}
        self.available = [
            name
            for name, target in TARGETS.items()
            if not target.experiments or any(self._entries(target, e) for e in target.experiments)
        ]

    @cached_property
    def defaults(self) -> Plan:
        return Plan(self._default_config)

    def experiments(self, beyond: bool = False) -> list[str]:
        """Those of the target `all`, or else those of the target `beyond`."""
        return [name for name, each in self.plan.experiments.items() if each.beyond == beyond]

    def targets(self, beyond: bool = False) -> list[str]:
        return [name for name in self.available if self._is_beyond(name) == beyond]

    def outputs(self, *names: str) -> list[str]:
        """The targets' files, and their provenance."""
        files: list[str] = []
        for name in names:
            if name not in self.available:
                raise UqflowError(
                    f"This config leaves nothing for {name} to show. Enable "
                    f"{' or '.join(TARGETS[name].experiments)}, with the methods that it compares."
                )
            is_figure = TARGETS[name].kind == "figure"
            files += self.layout.figure(name) if is_figure else self.layout.table(name)
            files.append(self.layout.part(self._is_beyond(name)).provenance)
        return list(dict.fromkeys(files))

    def of_paper(self, prefix: str) -> list[str]:
        return self.outputs(
            *(
                name
                for name in self.targets()
                if (*TARGETS[name].experiments, name)[0].startswith(prefix)
            )
        )

    def beyond_outputs(self) -> list[str]:
        if not self.experiments(beyond=True):
            raise UqflowError("This config enables no experiment with `beyond: true`. Enable one.")
        own = self.layout.part(beyond=True)
        return [own.metrics, own.provenance, *self.outputs(*self.targets(beyond=True))]

    def target(self, name: str) -> Spec:
        target = TARGETS[name]
        module = f"uqflow.{'figures' if target.kind == 'figure' else 'summaries'}.{name}"
        selection = self.select(target).model_dump(mode="json")
        return job_spec(f"make_{target.kind}", name, module, module=module, selection=selection)

    def target_inputs(self, name: str) -> list[str]:
        self.outputs(name)
        target, layout = TARGETS[name], self.layout
        files: list[str] = []
        for experiment_name, experiment in self.select(target).experiments.items():
            files += experiment.datasets.values()
            if target.study == "lambda":
                files.append(layout.lambda_choice(experiment_name))
            for shown in experiment.methods.values():
                for seed in shown.seeds:
                    files += shown.score_files(layout, seed)
                    if shown.predicted:
                        files += [
                            layout.predictions(shown.variant, seed),
                            layout.model(shown.variant, seed),
                        ]
                    if target.study == "samplers":
                        files.append(layout.sampler_moments(shown.variant, seed))
        return list(dict.fromkeys(files))

    def metrics(self, beyond: bool = False) -> Spec:
        selection = self.everything(beyond).model_dump(mode="json")
        return job_spec("collect_metrics", "metrics.csv", selection=selection)

    def metrics_inputs(self, beyond: bool = False) -> list[str]:
        return self.everything(beyond).score_files()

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
            "judge_claims",
            "claims.csv",
            claims=content,
            caveats={name: caveat(e.stand_in, e.reduced) for name, e in experiments.items()},
        )

    def provenance(self, beyond: bool = False) -> Spec:
        """It is written anew whenever anything that a metric depends on has changed."""
        plan, names = self.plan, self.experiments(beyond)
        specs = [plan.dataset(name, "0") for name in names]
        for name, variant in plan.variants.items():
            if variant.experiment in names:
                specs += [plan.train(name, "0"), plan.predict(name, "0"), plan.score(name, "0")]
                if plan.experiments[variant.experiment].attacks:
                    specs.append(plan.attack(name, "0", "pgd"))
        config = plan.config.model_dump(mode="json", exclude={"data_dir"})
        config["experiments"] = {
            name: each for name, each in config["experiments"].items() if each["beyond"] == beyond
        }
        return job_spec(
            "record_provenance",
            "provenance.json",
            config=config,
            raw_files=sorted({file for name in names for file in plan.raw_files(name)}),
            fingerprint=digest(specs),
        )

    def report(self) -> Spec:
        return job_spec(
            "write_report",
            "report.html",
            selection=self.everything().model_dump(mode="json"),
            targets=[(name, TARGETS[name].kind, TARGETS[name].caption) for name in self.targets()],
            samplers=self.sampler_runs(self.experiments()),
            templates=templates_digest(),
        )

    def report_inputs(self) -> list[str]:
        runs = self.sampler_runs(self.experiments())
        seconds = [self.layout.sampler_seconds(*run) for run in runs]
        parts = self.outputs(*self.targets())
        return [self.layout.claims, *parts, *seconds, *self.lambda_choices()]

    def sampler_runs(self, experiments: Collection[str]) -> list[tuple[str, int]]:
        return [
            (shown.variant, shown.seeds[0])
            for name, experiment in self.select(TARGETS["audit_sampler"]).experiments.items()
            if name in experiments
            for shown in experiment.methods.values()
        ]

    def _is_beyond(self, target: str) -> bool:
        return not set(TARGETS[target].experiments).isdisjoint(self.experiments(beyond=True))

    def _entries(self, target: Target, experiment: str) -> dict[str, Variant]:
        if experiment not in self.plan.experiments:
            return {}
        if target.study == "lambda":
            return {trial.name: trial for trial in self.plan.lambda_trials(experiment).values()}
        return {
            name: variant
            for name, variant in self.plan.entries[experiment].items()
            if target.only_method in (None, variant.recipe.method)
            and ({*variant.entry.groups} & {*target.groups} or self._attacks(target, variant))
        }

    def _attacks(self, target: Target, variant: Variant) -> tuple[str, ...]:
        if self.plan.experiments[variant.experiment].attacks is None:
            return ()
        attacks = (a for group in variant.entry.groups for a in target.attacked.get(group, ()))
        return tuple(dict.fromkeys(attacks))

    def select(self, target: Target) -> Selection:
        experiments = {}
        for experiment in target.experiments:
            methods = {
                name: self._show(
                    variant if target.study == "lambda" else self._with_chosen_lambda(variant),
                    self.plan.seeds(experiment)[: 1 if target.study else None],
                    target.study == "lambda" or bool({*variant.entry.groups} & {*target.groups}),
                    self._attacks(target, variant),
                )
                for name, variant in self._entries(target, experiment).items()
            }
            if methods:
                experiments[experiment] = self._show_experiment(experiment, methods)
        return Selection(root=self.layout.root, experiments=experiments)

    def everything(self, beyond: bool = False) -> Selection:
        return self.whole(*self.experiments(beyond))

    def whole(self, *names: str) -> Selection:
        """Every entry's scores, the attacks that some target shows, and the sweep's trials."""
        experiments = {}
        for experiment in names:
            entries, seeds = self.plan.entries[experiment], self.plan.seeds(experiment)
            targets = [target for target in TARGETS.values() if experiment in target.experiments]
            methods = {}
            for name, variant in entries.items():
                attacks = {
                    attack for target in targets for attack in self._attacks(target, variant)
                }
                chosen = self._with_chosen_lambda(variant)
                methods[name] = self._show(chosen, seeds, True, tuple(sorted(attacks)))
            for value, trial in self.plan.lambda_trials(experiment).items():
                swept = self.plan.swept(experiment)[0].name
                methods[f"{swept}.lambda{value!r}"] = self._show(trial, seeds[:1], True, ())
            if methods:
                experiments[experiment] = self._show_experiment(experiment, methods)
        return Selection(root=self.layout.root, experiments=experiments)

    def _with_chosen_lambda(self, variant: Variant) -> Variant:
        if not (
            self.plan.config.use_best_lambda and variant in self.plan.swept(variant.experiment)
        ):
            return variant
        choice = read_json(self.lambda_choice(variant.experiment))
        return variant.at_lambda(choice["best"])

    def _show(
        self, variant: Variant, seeds: tuple[int, ...], predicted: bool, attacks: tuple[str, ...]
    ) -> Shown:
        dataset = self.plan.experiments[variant.experiment].dataset
        has_auxiliary = variant.needs_auxiliary and isinstance(dataset, Images)
        return Shown(
            variant=variant.id,
            method=variant.recipe.method,
            label=variant.entry.label,
            groups=variant.entry.groups,
            seeds=seeds,
            predicted=predicted,
            attacks=attacks,
            steps=variant.recipe.training.steps,
            kl_weight=variant.recipe.options.get(LAMBDA),
            trained_on_ood=getattr(dataset, "auxiliary", None) if has_auxiliary else None,
        )

    def _show_experiment(self, name: str, methods: dict[str, Shown]) -> ShownExperiment:
        dataset = self.plan.experiments[name].dataset
        seeds = {seed for shown in methods.values() for seed in shown.seeds}
        return ShownExperiment(
            source=dataset.source,
            ood=dataset.ood,
            datasets={seed: self.plan.dataset_path(name, seed) for seed in sorted(seeds)},
            methods=methods,
            reduced=self._is_reduced(name, methods),
            stand_in=any(image_set.startswith("demo_") for image_set in dataset.image_sets),
        )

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
