ATTACKS = ("fgsm", "pgd", r"authors\d*")
# The priority of short jobs, which others wait for or which finish a run.
AT_ONCE = 10**6
USES_GPUS, REUSES = bool(plan.config.gpus), bool(plan.config.reuse)


include: "jobs.smk"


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


wildcard_constraints:
    experiment=one_of(plan.experiments),
    variant=one_of(plan.variants),
    seed=r"0|[1-9]\d*",
    attack="|".join(ATTACKS),
    draw=r"shared|0|[1-9]\d*",
