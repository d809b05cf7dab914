# These rules have no outputs, so they run whenever they are asked for, and nothing can depend on
# the snapshot, rebuild it or delete it.


rule reference:
    """Record a study's own snapshot, or make the summaries of the papers' anew."""
    input:
        results=files_of(recording.inputs),
    log:
        layout.log("reference"),
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(5),
    params:
        **spec_of(recording.record),
        reference=REFERENCE,
    shell:
        job_command("reference={params.reference:q}")


for experiment_name in dict.fromkeys(
    [*default_config["experiments"], *plan.part(), recording.SETUPS]
):

    rule:
        name:
            f"reference_{experiment_name}"
        input:
            results=files_of(recording.inputs, experiment_name),
        log:
            layout.log(f"reference/{experiment_name}"),
        localrule: True
        conda:
            "../../envs/environment.yaml"
        threads: 1
        resources:
            mem_mb=memory(1500),
            runtime=growing(5),
        params:
            **spec_of(recording.record, experiment_name),
            reference=REFERENCE,
        shell:
            job_command("reference={params.reference:q}")


rule verify:
    """Compare what this run has built so far with the snapshot."""
    log:
        layout.log("verify"),
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(5),
    params:
        **spec_of(recording.verify),
        reference=REFERENCE,
    shell:
        job_command("reference={params.reference:q}")


use rule verify as probe with:
    log:
        layout.log("probe"),
    params:
        **spec_of(recording.probe),
        reference=REFERENCE,


use rule verify as stamp with:
    log:
        layout.log("stamp"),
    params:
        **spec_of(recording.stamp),
        reference=REFERENCE,
