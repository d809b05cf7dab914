"""The outputs of the target that is named after an experiment, be it a paper's or a user's."""

from uqflow.core.errors import UqflowError
from uqflow.papers.exhibits import EXHIBITS
from uqflow.papers.plan import PaperPlan
from uqflow.pipeline.exhibits import STUDY_KINDS
from uqflow.pipeline.plan import Spec, job_spec
from uqflow.report.html import templates_digest


class StudyPlan:
    def __init__(self, papers: PaperPlan) -> None:
        self.papers, self.layout = papers, papers.layout

    def exhibits(self, experiment: str) -> list[str]:
        names = (f"{experiment}_{kind}" for kind in STUDY_KINDS)
        return [name for name in names if name not in EXHIBITS and not self.papers.obstacle(name)]

    def outputs(self, experiment: str) -> list[str]:
        if not self.papers.plan.entries[experiment]:
            raise UqflowError(f"Every entry of {experiment} is switched off. Enable one.")
        own = self.layout.study(experiment)
        return [own.metrics, own.report, *self.report_inputs(experiment)]

    def of_the_user(self, beyond: bool = False) -> list[str]:
        """The outputs of the experiments that config/config.yaml does not have."""
        shipped, entries = self.papers.default_config["experiments"], self.papers.plan.entries
        names = (n for n in self.papers.experiments(beyond) if n not in shipped and entries[n])
        return [file for name in names for file in self.outputs(name)]

    def metrics(self, experiment: str) -> Spec:
        selection = self.papers.whole(experiment).model_dump(mode="json")
        return job_spec("records:collect_metrics", f"{experiment}'s metrics", selection=selection)

    def provenance(self, experiment: str) -> Spec:
        return self.papers.provenance_of([experiment])

    def report(self, experiment: str) -> Spec:
        return job_spec(
            "reports:write_study",
            f"{experiment}'s report",
            selection=self.papers.whole(experiment).model_dump(mode="json"),
            exhibits=self.papers.described(self.exhibits(experiment)),
            templates=templates_digest(),
        )

    def report_inputs(self, experiment: str) -> list[str]:
        own = self.layout.study(experiment)
        return [own.provenance, *self.papers.outputs(*self.exhibits(experiment))]
