wildcard_constraints:
    study=one_of(plan.studies),


use rule collect_metrics as collect_study_metrics with:
    input:
        scores=lambda wildcards: targets.scores(plan, *plan.studies[wildcards.study]),
    output:
        metrics=layout.study("{study}").metrics,
    log:
        layout.log("studies/{study}/metrics"),
    params:
        **job(lambda study: summaries.metrics(plan, *plan.studies[study])),


use rule record_provenance as record_study_provenance with:
    output:
        provenance=layout.study("{study}").provenance,
    log:
        layout.log("studies/{study}/provenance"),
    params:
        **job(lambda study: summaries.provenance(plan, *plan.studies[study])),


use rule collect_claim_metrics as collect_study_claim_metrics with:
    input:
        scores=lambda wildcards: selections.of_claims(plan, wildcards.study).score_files(),
    output:
        metrics=layout.study("{study}").claim_metrics,
    log:
        layout.log("studies/{study}/claim_metrics"),


use rule judge_setups as judge_study_setups with:
    input:
        metrics=layout.study("{study}").claim_metrics,
    output:
        claims=layout.study("{study}").sensitivity,
    log:
        layout.log("studies/{study}/sensitivity"),


use rule judge_study_setups as judge_study_claims with:
    output:
        claims=layout.study("{study}").claims,
    log:
        layout.log("studies/{study}/claims"),
    params:
        **spec_of(summaries.claims, "judge_claims"),


use rule write_report as write_study_report with:
    input:
        parts=files_of(targets.study_report_inputs),
    output:
        report=layout.study("{study}").report,
    log:
        layout.log("studies/{study}/report"),
    params:
        **spec_of(summaries.study_report),


# An experiment may have the name of one of the rules above. Its files are then asked for by path.
named = dict.fromkeys(plan.exhibits, targets.outputs)
named |= {name: targets.study for name in plan.studies if name not in published.exhibits}
for target_name in [name for name in named if not rules.has(name)]:

    rule:
        name:
            target_name
        input:
            files_of(named[target_name], target_name),
