rule predict_splits:
    """Summarise a model's draws on every held-out split."""
    input:
        dataset=dataset_of_model,
        model=layout.model("{variant}", "{seed}"),
        weights=layout.weights("{variant}", "{seed}"),
    output:
        predictions=layout.predictions("{variant}", "{seed}"),
    log:
        layout.log("predict/{variant}/{seed}"),
    wildcard_constraints:
        variant=variants_on(False, plan.prediction_device),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(10),
    params:
        **job(plan.predict),
    shell:
        job_command(
            "dataset={input.dataset:q} model={input.model:q} predictions={output.predictions:q}"
        )


use rule predict_splits as predict_splits_on_gpu with:
    wildcard_constraints:
        variant=variants_on(True, plan.prediction_device),
    resources:
        gpu=1,
        mem_mb=memory(4000),
        runtime=growing(10),


rule score_predictions:
    """Turn one model's predictions into metrics, and into the curves that figures plot."""
    input:
        dataset=dataset_of_model,
        model=layout.model("{variant}", "{seed}"),
        predictions=layout.predictions("{variant}", "{seed}"),
    output:
        scores=layout.scores("{variant}", "{seed}"),
        curves=layout.curves("{variant}", "{seed}"),
    log:
        layout.log("score/{variant}/{seed}"),
    wildcard_constraints:
        variant=one_of(name for name, each in plan.variants.items() if not each.is_baseline),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(300),
        runtime=growing(5),
    params:
        **job(plan.score),
    shell:
        job_command(
            "dataset={input.dataset:q} model={input.model:q} predictions={input.predictions:q} "
            "scores={output.scores:q} curves={output.curves:q}"
        )


rule score_ood_baseline:
    """Tell test inputs from OOD ones by a score that needs no model."""
    input:
        dataset=dataset_of_model,
    output:
        scores=layout.scores("{variant}", "{seed}"),
    log:
        layout.log("score/{variant}/{seed}"),
    wildcard_constraints:
        variant=one_of(name for name, each in plan.variants.items() if each.is_baseline),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(10),
    params:
        **job(plan.score),
    shell:
        job_command("dataset={input.dataset:q} scores={output.scores:q}")


rule attack_model:
    """Predict on adversarial images, at every eps of one protocol."""
    input:
        dataset=dataset_of_model,
        model=layout.model("{variant}", "{seed}"),
        weights=layout.weights("{variant}", "{seed}"),
    output:
        attacked=layout.attacked("{variant}", "{seed}", "{attack}"),
    log:
        layout.log("attack/{variant}/{seed}.{attack}"),
    wildcard_constraints:
        attack=attacks_on(False),
    priority: longest_first(0.3)
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(30),
    params:
        **job(plan.attack),
    shell:
        job_command("dataset={input.dataset:q} model={input.model:q} attacked={output.attacked:q}")


use rule attack_model as attack_model_on_gpu with:
    wildcard_constraints:
        attack=attacks_on(True),
    resources:
        gpu=1,
        mem_mb=memory(4000),
        runtime=growing(30),


rule score_attack:
    """Turn one attack's predictions into metrics."""
    input:
        attacked=layout.attacked("{variant}", "{seed}", "{attack}"),
    output:
        scores=layout.attack_scores("{variant}", "{seed}", "{attack}"),
    log:
        layout.log("score/{variant}/{seed}.{attack}"),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(200),
        runtime=growing(5),
    params:
        **job(plan.score_attack),
    shell:
        job_command("attacked={input.attacked:q} scores={output.scores:q}")


rule compare_samplers:
    """Run a HybridBNN's last E-step with both NUTS engines."""
    input:
        dataset=dataset_of_model,
        model=layout.model("{variant}", "{seed}"),
        weights=layout.weights("{variant}", "{seed}"),
    output:
        moments=layout.sampler_moments("{variant}", "{seed}"),
        seconds=layout.sampler_seconds("{variant}", "{seed}"),
    log:
        layout.log("samplers/{variant}/{seed}"),
    priority: longest_first(1)
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1500),
        runtime=growing(30),
    params:
        **job(plan.compare_samplers),
    shell:
        job_command(
            "dataset={input.dataset:q} model={input.model:q} moments={output.moments:q} seconds={output.seconds:q}"
        )
