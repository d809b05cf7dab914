# Snakemake leaves a Path out when it compares params, so moving the checkout reruns nothing.
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = Path("python" if IN_CONDA else sys.executable)
ATTACKS = ("fgsm", "pgd", r"authors\d*")
# The priority of short jobs, which others wait for or which finish a run.
AT_ONCE = 10**6
# What planning takes. It may read the snapshot, and import torch with a user's method.
SNAKEMAKE_MB = 200 + 100 * bool(plan.config.reuse) + 600 * ("torch" in sys.modules)


def job_command(files):
    # With more to do, the shell starts the job as a child. Linux would otherwise count
    # Snakemake's memory, which the shell began as a copy of, in the job's peak.
    return (
        "PYTHONPATH={params.checkout:q}${{PYTHONPATH:+:$PYTHONPATH}} {params.python:q} -P -S "
        f"{{params.starter:q}} {{params.spec:q}} {{log:q}} "
        f"root={shlex.quote(layout.root)} {files} && exit"
    )


def signed(function):
    """Snakemake asks for a function's signature several times a job. This answers at once."""
    function.__signature__ = inspect.signature(function)
    return function


def job(make_spec):
    """A rule's params. `make_spec` takes the rule's wildcards in their order."""

    def spec(wildcards):
        return ledger.noted(json.dumps(make_spec(*wildcards)))

    return {
        "spec": signed(lambda wildcards: or_exit(spec, wildcards)),
        "python": PYTHON,
        "checkout": CHECKOUT,
        "starter": Path(forks.__file__),
    }


def growing(first_request):
    """A resource that grows with each retry."""
    return signed(lambda wildcards, attempt: first_request * attempt)


def memory(job_mb):
    """Like `growing`. A submission to a cluster also holds up to two Snakemake processes."""

    def request(wildcards, attempt):
        is_submitted = workflow.non_local_exec or workflow.remote_exec
        return attempt * (job_mb + 2 * SNAKEMAKE_MB * is_submitted)

    return signed(request)


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


@signed
def dataset_of_model(wildcards):
    return plan.dataset_path(plan.variants[wildcards.variant].experiment, wildcards.seed)


def variants_on(gpu, device_of):
    return one_of(
        name
        for name, variant in plan.variants.items()
        if plan.requests_gpu(device_of(variant)) == gpu
    )


def training_device(variant):
    return variant.device


def attacks_on(gpu):
    chosen = (name for name in ATTACKS if plan.requests_gpu(plan.attack_device(name)) == gpu)
    return "|".join(chosen) or "(?!)"


def experiments_on(kind, backbone=False):
    return one_of(
        name
        for name, each in plan.experiments.items()
        if isinstance(each.dataset, kind) and each.dataset.has_backbone == backbone
    )


def lift_default_rate_limit():
    """Under a limit, each finished job starts one more loop that polls the scheduler every second.

    A few hundred of those take a whole core. No profile can switch the limit off, and its default,
    100 jobs a second, protects nothing. One that the user sets is kept.
    """
    limiter = getattr(workflow.scheduler, "job_rate_limiter", None)
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


# Snakemake does not limit a resource that the user names no amount of. One machine is therefore
# taken to have one GPU. The scope keeps that from limiting a cluster.
if plan.config.gpus and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", 1)

    resource_scopes:
        gpu="local",


onstart:
    lift_default_rate_limit()
    claim_results(Path(layout.root))
    if not IN_CONDA:
        forks.start_warm_processes(
            ":".join(filter(None, [str(CHECKOUT), os.getenv("PYTHONPATH")]))
        )


wildcard_constraints:
    experiment=one_of(plan.experiments),
    variant=one_of(plan.variants),
    seed=r"0|[1-9]\d*",
    attack="|".join(ATTACKS),
    draw=r"shared|0|[1-9]\d*",
