"""The inputs and specs of the jobs that gather every model's results."""

from pathlib import Path

from uqflow.data.image_sets.sources import STAND_INS
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import TUNING_SEED, Plan, Spec, job_spec
from uqflow.pipeline.variants import LAMBDA, Variant
from uqflow.report.selection import Recorded, Selection, Shown, ShownExperiment


class ResultsPlan:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.layout = plan.layout

    def experiments(self, beyond: bool = False) -> list[str]:
        """Those of the target `all`, or else those of the target `beyond`."""
        return [name for name, each in self.plan.experiments.items() if each.beyond == beyond]

    def metrics(self, beyond: bool = False) -> Spec:
        selection = self.everything(beyond).model_dump(mode="json")
        return job_spec("records:collect_metrics", "metrics.csv", selection=selection)

    def metrics_inputs(self, beyond: bool = False) -> list[str]:
        return self.everything(beyond).score_files()

    def choose_lambda(self, experiment: str) -> Spec:
        selection = self.lambda_sweep(experiment).model_dump(mode="json")
        title = f"the lambda sweep of {experiment}"
        return job_spec("records:choose_lambda", title, selection=selection)

    def lambda_sweep(self, experiment: str) -> Selection:
        trials = self.plan.lambda_trials(experiment).values()
        methods = {trial.name: self._show(trial, (TUNING_SEED,), True, ()) for trial in trials}
        shown = self._show_experiment(experiment, methods)
        return Selection(root=self.layout.root, experiments={experiment: shown})

    def provenance(self, beyond: bool = False) -> Spec:
        return self.provenance_of(self.experiments(beyond))

    def provenance_of(self, names: list[str]) -> Spec:
        """It is written anew whenever anything that a metric depends on has changed."""
        plan = self.plan
        specs = [plan.dataset(name, "0") for name in names]
        for name, variant in plan.variants.items():
            if variant.experiment in names:
                specs += [plan.train(name, "0"), plan.predict(name, "0"), plan.score(name, "0")]
                if plan.experiments[variant.experiment].attacks:
                    specs.append(plan.attack(name, "0", "pgd"))
        config = plan.config.model_dump(mode="json", exclude={"data_dir", "figures"})
        config["experiments"] = {name: config["experiments"][name] for name in names}
        return job_spec(
            "records:record_provenance",
            "provenance.json",
            config=config,
            raw_files=sorted({file for name in names for file in plan.raw_files(name)}),
            fingerprint=digest(specs),
            reused=self._reused_seeds(names),
        )

    def everything(self, beyond: bool = False) -> Selection:
        return self.whole(*self.experiments(beyond))

    def whole(self, *names: str) -> Selection:
        """Every entry's scores, the attacks that some target shows, and the sweep's trials."""
        experiments = {}
        for experiment in names:
            methods = {}
            for name, variant in self.plan.entries[experiment].items():
                chosen, seeds = self._with_chosen_lambda(variant), self.plan.seeds_of(variant)
                methods[name] = self._show(chosen, seeds, True, self._all_attacks(variant))
            for value, trial in self.plan.lambda_trials(experiment).items():
                swept = self.plan.swept(experiment)[0].name
                methods[f"{swept}.lambda{value!r}"] = self._show(trial, (TUNING_SEED,), True, ())
            if methods:
                experiments[experiment] = self._show_experiment(experiment, methods)
        return Selection(root=self.layout.root, experiments=experiments)

    def _reused_seeds(self, names: list[str]) -> dict[str, tuple[int, ...]]:
        return {}

    def _recorded(self, variant: Variant, seeds: tuple[int, ...]) -> Recorded | None:
        return None

    def _all_attacks(self, variant: Variant) -> tuple[str, ...]:
        """Attacks run only where a figure shows them, so here there are none."""
        return ()

    def _with_chosen_lambda(self, variant: Variant) -> Variant:
        return variant

    def _is_reduced(self, name: str, methods: dict[str, Shown]) -> bool:
        return False

    def _show(
        self, variant: Variant, seeds: tuple[int, ...], predicted: bool, attacks: tuple[str, ...]
    ) -> Shown:
        dataset = self.plan.experiments[variant.experiment].dataset
        auxiliary = dataset.auxiliary_name if variant.needs_auxiliary else None
        return Shown(
            variant=variant.id,
            method=variant.recipe.method,
            method_label=variant.record.label or variant.recipe.method,
            colour=variant.record.colour,
            marker=variant.record.marker,
            label=variant.entry.label,
            own_colour=variant.entry.color,
            groups=variant.entry.groups,
            seeds=seeds,
            predicted=predicted,
            attacks=attacks,
            steps=variant.recipe.training.steps,
            kl_weight=variant.recipe.options.get(LAMBDA),
            trained_on_ood=auxiliary,
            runs_chains=variant.runs_chains,
            recorded=self._recorded(variant, seeds),
        )

    def _show_experiment(self, name: str, methods: dict[str, Shown]) -> ShownExperiment:
        dataset = self.plan.experiments[name].dataset
        seeds = {seed for shown in methods.values() for seed in shown.run_seeds}
        return ShownExperiment(
            source=Path(dataset.source).name or dataset.source,
            ood=dataset.ood_names,
            datasets={seed: self.plan.dataset_path(name, seed) for seed in sorted(seeds)},
            methods=methods,
            reduced=self._is_reduced(name, methods),
            stand_in=any(image_set in STAND_INS for image_set in dataset.image_sets),
        )
