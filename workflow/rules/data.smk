rule download_file:
    """Fetch a file that is not in data_dir. Compute nodes often have no network."""
    output:
        file=f"{plan.download_folder}/{{source}}/{{file}}",
    log:
        layout.log("download/{source}/{file}"),
    wildcard_constraints:
        source=one_of(SOURCES),
    priority: AT_ONCE
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(1000),
        runtime=growing(30),
    params:
        **job(plan.download),
        data_dir=plan.data_dir,
    shell:
        job_command("file={output.file:q} data_dir={params.data_dir:q}")


rule build_synthetic_dataset:
    """Draw one seed's synthetic data."""
    output:
        dataset=layout.dataset("{experiment}", "{draw}"),
    log:
        layout.log("dataset/{experiment}/{draw}"),
    wildcard_constraints:
        experiment=experiments_on(Synthetic),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(400),
        runtime=growing(5),
    params:
        **job(plan.dataset),
    shell:
        job_command("dataset={output.dataset:q}")


rule build_image_dataset:
    """Read a built-in image set or the user's own files, and split them."""
    input:
        downloads=lambda wildcards: plan.downloads(wildcards.experiment),
    output:
        dataset=layout.dataset("{experiment}", "{draw}"),
    log:
        layout.log("dataset/{experiment}/{draw}"),
    wildcard_constraints:
        experiment=experiments_on(Stored),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(800),
        runtime=growing(5),
    params:
        **job(plan.dataset),
        data_dir=plan.data_dir,
        downloads=Path(plan.download_folder),
    shell:
        job_command(
            "dataset={output.dataset:q} data_dir={params.data_dir:q} downloads={params.downloads:q}"
        )


rule fetch_backbone:
    """Put a backbone's weights in the hub's cache, whenever its features are to be extracted."""
    output:
        fetched=temp(layout.dataset("{experiment}", "{draw}") + ".fetched"),
    log:
        layout.log("backbone/{experiment}/{draw}"),
    priority: AT_ONCE
    localrule: True
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(4000),
        runtime=growing(30),
    params:
        **job(plan.fetch_backbone),
    shell:
        job_command("fetched={output.fetched:q}")


rule extract_features:
    """Split images and pass them through a backbone. Those in its cache are not passed again."""
    input:
        backbone=lambda wildcards: plan.fetched_backbone(*wildcards),
        downloads=lambda wildcards: plan.downloads(wildcards.experiment),
    output:
        dataset=layout.dataset("{experiment}", "{draw}"),
    log:
        layout.log("dataset/{experiment}/{draw}"),
    wildcard_constraints:
        experiment=experiments_on(Stored, backbone=True),
    priority: AT_ONCE
    conda:
        "../../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(4000),
        runtime=growing(120),
    params:
        **job(plan.dataset),
        data_dir=plan.data_dir,
        downloads=Path(plan.download_folder),
        cache=Path(layout.features),
    shell:
        "HF_HUB_OFFLINE=1 "
        + job_command(
            "dataset={output.dataset:q} data_dir={params.data_dir:q} downloads={params.downloads:q} "
            "cache={params.cache:q}"
        )
