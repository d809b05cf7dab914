"""An entry's stamp: the code and the libraries that are known to give its recorded results."""

from typing import TypedDict

from uqflow.learning.entry import Entry
from uqflow.pipeline.digests import digest
from uqflow.pipeline.plan import COMPARES_SAMPLERS, TUNING_SEED, Plan, Spec, job_code

OF_THE_MACHINE = (
    "code",
    "title",
    "work",
    "device",
    "tuned",
    "start",
    "other_inputs",
    "local_files",
)
"""The parts of a spec that go by versions, names, hardware or paths."""


class Stamp(TypedDict):
    source: str
    """A digest of the source that its jobs import, and of their specs, which the planning code
    and the catalogs decide."""
    libraries: str
    """The versions of those that this source imports."""


def stamp_of(plan: Plan, variant: Entry) -> Stamp:
    # The seed that tunes is planned unlike the others.
    specs = [s for seed in (TUNING_SEED, TUNING_SEED + 1) for s in _specs(plan, variant, str(seed))]
    sources, libraries = dict[str, str](), dict[str, str]()
    for spec in specs:
        code = job_code(spec["job"], *(variant.modules if spec.get("imports_own_code") else ()))
        sources |= code.sources
        libraries |= code.libraries
    portable = [{key: spec[key] for key in spec.keys() - OF_THE_MACHINE} for spec in specs]
    versions = ", ".join(f"{name} {version}" for name, version in sorted(libraries.items()))
    return {"source": digest([sources, portable]), "libraries": versions}


def _specs(plan: Plan, variant: Entry, seed: str) -> list[Spec]:
    run = variant.id, seed
    specs = [plan.dataset(variant.experiment, seed), *plan.model_specs(*run)]
    if plan.experiments[variant.experiment].attacks and variant.is_network:
        specs += [plan.attack(*run, attack) for attack in ("pgd", "authors")]
        specs.append(plan.score_attack(*run, "pgd"))
    if variant.method == COMPARES_SAMPLERS:
        specs.append(plan.compare_samplers(*run))
    return specs
