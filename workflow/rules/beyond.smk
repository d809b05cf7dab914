rule beyond:
    """The figures, tables and metrics of the experiments that go beyond the papers."""
    input:
        files_of(targets.beyond),
        targets.own_studies(plan, beyond=True),


use rule collect_metrics as collect_beyond_metrics with:
    input:
        scores=files_of(targets.scores, *plan.part(beyond=True)),
    output:
        metrics=layout.part(beyond=True).metrics,
    log:
        layout.log("beyond/metrics"),
    params:
        **spec_of(summaries.metrics, *plan.part(beyond=True)),


use rule record_provenance as record_beyond_provenance with:
    output:
        provenance=layout.part(beyond=True).provenance,
    log:
        layout.log("beyond/provenance"),
    params:
        **spec_of(summaries.provenance, *plan.part(beyond=True)),
