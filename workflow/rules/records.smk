rule collect_metrics:
    """Gather every model's metrics in one long table."""
    input:
        scores=files_of(targets.scores, *plan.part()),
    output:
        metrics=layout.metrics,
    log:
        layout.log("metrics"),
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **spec_of(summaries.metrics, *plan.part()),
    shell:
        job_command("metrics={output.metrics:q}")


rule record_provenance:
    """Record the commit, config, versions, data sums and hardware."""
    output:
        provenance=layout.provenance,
    log:
        layout.log("provenance"),
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(200),
        runtime=growing(5),
    params:
        **spec_of(summaries.provenance, *plan.part()),
    shell:
        job_command("provenance={output.provenance:q}")
