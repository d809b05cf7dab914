"""Which entries need a look of their own in figures, and which of the spare ones each gets."""

from collections import defaultdict
from itertools import count

from uqflow.learning.catalog import BUILT_IN
from uqflow.pipeline.config import Config, base_of
from uqflow.pipeline.ood_baselines import without_baselines
from uqflow.report.selection import Look

Named = tuple[str, str]
"""An entry's name and its method. In every experiment, these two mean the same entry."""


def looks_of(config: Config) -> dict[Named, Look]:
    """Entries that share an experiment differ. Those that are switched off count too, so that
    showing fewer changes no look."""
    members: dict[str, dict[Named, None]] = defaultdict(dict)
    for name, experiment in config.experiments.items():
        drawn = without_baselines(experiment).methods
        named = ((key, entry.method or key) for key, entry in drawn.items())
        members[base_of(name)] |= dict.fromkeys(named)
    looks: dict[Named, Look] = {}
    for name, method in dict.fromkeys(each for group in members.values() for each in group):
        beside = {each for group in members.values() if (name, method) in group for each in group}
        placed = [each for each in beside if each in looks]
        is_variant = name != method and (
            (method, method) in beside
            or any(each[1] == method and not looks[each].is_variant for each in placed)
        )
        has_colour = not is_variant and method in BUILT_IN and BUILT_IN[method].colour
        taken = {looks[each].spare for each in placed}
        spare = None if has_colour else next(n for n in count() if n not in taken)
        looks[name, method] = Look(is_variant=is_variant, spare=spare)
    return looks
