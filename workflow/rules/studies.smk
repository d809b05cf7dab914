use rule collect_metrics as collect_study_metrics with:
    input:
        scores=lambda wildcards: results.whole(wildcards.experiment).score_files(),
    output:
        metrics=layout.study("{experiment}").metrics,
    log:
        layout.log("studies/{experiment}/metrics"),
    params:
        **job(studies.metrics),


use rule record_provenance as record_study_provenance with:
    output:
        provenance=layout.study("{experiment}").provenance,
    log:
        layout.log("studies/{experiment}/provenance"),
    params:
        **job(studies.provenance),


use rule write_report as write_study_report with:
    input:
        parts=lambda wildcards: studies.report_inputs(wildcards.experiment),
    output:
        report=layout.study("{experiment}").report,
    log:
        layout.log("studies/{experiment}/report"),
    params:
        **job(studies.report),


# An experiment may have the name of one of the rules above. Its files are then asked for by path.
study_targets = {name: partial(results.outputs, name) for name in results.catalog}
study_targets |= {name: partial(studies.outputs, name) for name in plan.experiments}
as_imported = workflow.modifier.modify_rulename
for target_name in [n for n in study_targets if not workflow.is_rule(as_imported(n))]:

    rule:
        name:
            target_name
        input:
            lambda wildcards, name=target_name: or_exit(study_targets[name]),
