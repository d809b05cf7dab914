"""The inputs and specs of the jobs that end a comparison."""

from uqflow.comparison.folder import EXPERIMENT
from uqflow.report.templates import templates_digest
from uqflow.workflow.plan import Plan, Spec, job_spec
from uqflow.workflow.summary_plan import SummaryPlan

FIGURE_MODULE = "uqflow.figures.comparison"


class ComparisonPlan:
    def __init__(self, plan: Plan, summaries: SummaryPlan) -> None:
        self.plan = plan
        self.selection = summaries.everything()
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
        return job_spec("rank_methods", "the ranking", selection=self._selection)

    def figure(self) -> Spec:
        settings = {"module": FIGURE_MODULE, "selection": self._selection}
        return job_spec("make_figure", "the figure", FIGURE_MODULE, **settings)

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
        return job_spec("package_models", "the models", selection=self._selection, noise=noise)

    def report(self) -> Spec:
        return job_spec("write_comparison", "report.html", templates=templates_digest())
