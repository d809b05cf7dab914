"""The entries that an experiment with OOD sets has without asking: scores that need no model."""

from uqflow.core.errors import UqflowError
from uqflow.data.settings import Images, Stored
from uqflow.learning.catalog import MEAN_BRIGHTNESS, OOD_BASELINES
from uqflow.learning.entry import Entry
from uqflow.pipeline.config import BASELINES, Config, EntryConfig, Experiment, base_of

SETTINGS = {"enabled", "method", "label", "seeds"}


def is_baseline(name: str, entry: EntryConfig) -> bool:
    return (entry.method or name) in OOD_BASELINES


def without_baselines(experiment: Experiment) -> Experiment:
    methods = {key: each for key, each in experiment.methods.items() if not is_baseline(key, each)}
    return experiment.model_copy(update={"methods": methods})


def with_baselines(name: str, experiment: Experiment) -> Experiment:
    """A set-up has none."""
    if name != base_of(name):
        return without_baselines(experiment)
    given = experiment.methods
    if not (experiment.ood_baselines and any(each.enabled for each in given.values())):
        return experiment
    added = (key for key in OOD_BASELINES if key not in given and not _misfit(key, experiment))
    return experiment.model_copy(update={"methods": given | dict.fromkeys(added, EntryConfig())})


def resolve_baseline(config: Config, experiment_name: str, name: str) -> Entry:
    experiment = config.experiments[experiment_name]
    entry, place = experiment.methods[name], f"experiments.{experiment_name}.methods.{name}"
    method = entry.method or name
    if reason := _misfit(method, experiment):
        raise UqflowError(f"{place}: {method} {reason}. Leave it out.")
    for key in entry.model_dump(exclude=SETTINGS, exclude_defaults=True):
        raise UqflowError(f"{place}.{key} has no effect on an OOD baseline. Leave it out.")
    record = OOD_BASELINES[method]
    seeds = config.seeds or entry.seeds or _common_seeds(experiment)
    return Entry.of(
        name,
        method,
        record,
        settings={"recipes": [{"method": method, "implementation": record.model, "options": {}}]},
        experiment=experiment_name,
        seeds=seeds if _varies(experiment) else (0,),
        groups=(BASELINES,),
        own_label=entry.label,
    )


def _misfit(method: str, experiment: Experiment) -> str:
    data = experiment.dataset
    if not data.ood_names:
        return "needs dataset.ood"
    if method == MEAN_BRIGHTNESS and not (isinstance(data, Stored) and data.has_pixels):
        return "is for images that reach the network as pixels"
    return ""


def _common_seeds(experiment: Experiment) -> tuple[int, ...]:
    """Those of all the other entries, whose data are drawn anyway."""
    others = (each for each in without_baselines(experiment).methods.values() if each.enabled)
    first, *rest = [each.seeds or experiment.seeds for each in others] or [experiment.seeds]
    return tuple(seed for seed in first if all(seed in each for each in rest))


def _varies(experiment: Experiment) -> bool:
    """A subset that takes every training image only changes their order."""
    data = experiment.dataset
    if isinstance(data, Images):
        whole = data.model_copy(update={"train_size": None})
        return whole.varies_with_seed or whole.size != data.size
    return data.varies_with_seed
