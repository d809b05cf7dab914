"""The inputs and specs of the jobs that end a comparison."""

from uqflow.comparison.folder import EXPERIMENT
from uqflow.pipeline.plan import Plan, Spec, job_spec
from uqflow.pipeline.results_plan import ResultsPlan
from uqflow.report.html import templates_digest

FIGURE_MODULE = "uqflow.comparison.figure"


class ComparisonPlan:
    def __init__(self, plan: Plan, results: ResultsPlan) -> None:
        self.plan = plan
        self.selection = results.everything()
        self._selection = self.selection.model_dump(mode="json")

    def inputs(self) -> list[str]:
        layout, experiment = self.plan.layout, self.selection.experiments[EXPERIMENT]
        places = (layout.model, layout.weights, layout.predictions, layout.scores)
        return [
            *experiment.datasets.values(),
            *(
                place(shown.variant, seed)
                for shown in experiment.methods.values()
                for seed in shown.seeds
                for place in places
            ),
        ]

    def ranking(self) -> Spec:
        return job_spec("comparison:rank_methods", "the ranking", selection=self._selection)

    def figure(self) -> Spec:
        settings = {"make": f"{FIGURE_MODULE}:make", "selection": self._selection}
        return job_spec("exhibits:make_figure", "the figure", FIGURE_MODULE, **settings)

    def models(self) -> Spec:
        """Each method's first seed, with the very draws that it was scored with."""
        first = str(self.plan.seeds(EXPERIMENT)[0])
        predicted = {
            name: self.plan.predict(variant.id, first)
            for name, variant in self.plan.entries[EXPERIMENT].items()
        }
        noise = {
            name: {key: spec[key] for key in ("draws", "seed")} for name, spec in predicted.items()
        }
        return job_spec(
            "comparison:package_models", "the models", selection=self._selection, noise=noise
        )

    def report(self) -> Spec:
        return job_spec("comparison:write_comparison", "report.html", templates=templates_digest())
