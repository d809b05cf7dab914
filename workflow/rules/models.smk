rule train_model:
    """Fit one method with one seed. A killed job resumes from its checkpoint."""
    input:
        dataset=dataset_of_model,
        tuned=signed(lambda wildcards: plan.tuned(*wildcards)),
        start=signed(lambda wildcards: plan.start(*wildcards)),
        others=signed(lambda wildcards: sum(plan.other_inputs(*wildcards), [])),
    output:
        model=layout.model("{variant}", "{seed}"),
        weights=layout.weights("{variant}", "{seed}"),
    log:
        layout.log("train/{variant}/{seed}"),
    wildcard_constraints:
        variant=variants_on(False, training_device),
    priority: longest_first(1)
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(60),
    params:
        **job(plan.train),
    shell:
        job_command("dataset={input.dataset:q} model={output.model:q}")


use rule train_model as train_model_on_gpu with:
    wildcard_constraints:
        variant=variants_on(True, training_device),
    resources:
        gpu=1,
        mem_mb=memory(4000),
        runtime=growing(60),


# Snakemake plans the whole run again after a checkpoint, which only `use_best_lambda` needs.
# A rule cannot be turned into one, so it stands here twice.
if plan.config.use_best_lambda:

    checkpoint choose_lambda:
        """Pick the CDN's lambda by validation accuracy."""
        input:
            scores=lambda wildcards: selections.lambda_sweep(plan, *wildcards).score_files(),
        output:
            choice=layout.lambda_choice("{experiment}"),
        log:
            layout.log("lambda/{experiment}"),
        localrule: True
        conda:
            "../../envs/environment.yaml"
        threads: 1
        resources:
            mem_mb=memory(200),
            runtime=growing(5),
        params:
            **spec_of(summaries.choose_lambda),
        shell:
            job_command("choice={output.choice:q}")

else:

    rule choose_lambda:
        """Pick the CDN's lambda by validation accuracy."""
        input:
            scores=lambda wildcards: selections.lambda_sweep(plan, *wildcards).score_files(),
        output:
            choice=layout.lambda_choice("{experiment}"),
        log:
            layout.log("lambda/{experiment}"),
        localrule: True
        conda:
            "../../envs/environment.yaml"
        threads: 1
        resources:
            mem_mb=memory(200),
            runtime=growing(5),
        params:
            **spec_of(summaries.choose_lambda),
        shell:
            job_command("choice={output.choice:q}")
