# The jobs of a comparison's schedule. `uqflow compare` writes the config and runs this.


include: "rules/imports.smk"


from uqflow.comparison import folder
from uqflow.comparison.job_specs import JobSpecs
from uqflow.predictor.fitting.schedule import MODEL, Job

specs = JobSpecs(config["schedule"], config["table"], config["coverage_by"])
layout, USES_GPUS, REUSES = folder.LAYOUT, bool(specs.on_gpu(True)), False
PLACES = {each: place for place, each in enumerate(specs.schedule.jobs)}
FIT, TEST = Job("{name}", "{seed}", "{fold}"), Job("{name}", "{seed}", MODEL)


include: "rules/jobs.smk"


def job_of(name, seed, *others):
    """From a rule's wildcards, of which the last is the digest."""
    return Job(name, int(seed), others[0] if others[1:] else MODEL)


wildcard_constraints:
    name=r"[^/]+",
    seed=r"\d+",


rule all:
    default_target: True
    input:
        list(map(specs.mark, specs.schedule.jobs)),


rule train_model:
    """Fit one method on one fold. A killed network resumes from its checkpoint."""
    input:
        lambda wildcards: specs.needs(job_of(*wildcards)),
    output:
        done=folder.mark(FIT, "{digest}"),
    log:
        layout.log(folder.log(FIT, "{digest}")),
    wildcard_constraints:
        name=one_of(specs.on_gpu(False)),
    priority: lambda wildcards: -PLACES[job_of(*wildcards)]
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(60),
    params:
        **job(lambda *wildcards: specs.spec(job_of(*wildcards))),
    shell:
        job_command("done={output.done:q}")


use rule train_model as train_model_on_gpu with:
    wildcard_constraints:
        name=one_of(specs.on_gpu(True)),
    resources:
        gpu=1,
        mem_mb=memory(4000),
        runtime=growing(60),


rule assess_method:
    """Make one calibrated model of a method's folds, or of the blend's members, and test it."""
    input:
        lambda wildcards: specs.needs(job_of(*wildcards)),
    output:
        done=folder.mark(TEST, "{digest}"),
    log:
        layout.log(folder.log(TEST, "{digest}")),
    priority: lambda wildcards: -PLACES[job_of(*wildcards)]
    conda:
        "../envs/environment.yaml"
    threads: 1
    resources:
        mem_mb=memory(2000),
        runtime=growing(20),
    params:
        **job(lambda *wildcards: specs.spec(job_of(*wildcards))),
    shell:
        job_command("done={output.done:q}")
