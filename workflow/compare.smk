# Rank methods on a user's table. `uqflow compare` writes the config and runs this.


include: "rules/imports.smk"


from uqflow.comparison import folder
from uqflow.workflow.comparison_plan import ComparisonPlan

plan = or_exit(Plan, config, folder.LAYOUT)
layout = plan.layout
summaries = SummaryPlan(plan)
comparison = ComparisonPlan(plan, summaries)


include: "rules/common.smk"


rule all:
    default_target: True
    input:
        layout.metrics,
        layout.report,
        folder.MODELS,


include: "rules/data.smk"
include: "rules/models.smk"
include: "rules/evaluation.smk"
include: "rules/records.smk"
include: "rules/comparison.smk"
