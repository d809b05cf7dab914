# What every rule is made of. It needs `layout`, `USES_GPUS` and `REUSES`.

# Snakemake leaves a Path out when it compares params, so moving the checkout reruns nothing.
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = Path("python" if IN_CONDA else sys.executable)
# What planning takes. It may read the snapshot, and import torch with a user's method.
SNAKEMAKE_MB = 200 + 100 * REUSES + 600 * ("torch" in sys.modules)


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
if USES_GPUS and "gpu" not in workflow.global_resources:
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
