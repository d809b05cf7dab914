"""How much an entry trains, in words. Equal budgets have equal words."""

from collections.abc import Mapping

from uqflow.core.errors import counted
from uqflow.learning.entry import Entry
from uqflow.learning.recipe import Recipe


def stages_of(entry: Entry, entries: Mapping[str, Entry]) -> tuple[str, ...]:
    """Those of the network that it starts from come first. What is no network has none."""
    if not entry.is_network:
        return ()
    recipes = entry.recipes
    if entry.start:
        before = stages_of(entries[entry.start], entries)
    elif recipes[0].network.checkpoint or not recipes[0].training.steps:
        before = ("a network that was trained elsewhere",)
    else:
        before = ()
    if not any(recipe.training.steps for recipe in recipes):
        return before
    first, *others = dict.fromkeys(map(_stage, recipes))
    return (*before, f"the best of {' or '.join([first, *others])}" if others else first)


def _stage(recipe: Recipe) -> str:
    training, sgd_share = recipe.training, recipe.options.get("sgd_share")
    most = "at most " * bool(training.tolerance or training.patience)
    further = f" and {sgd_share:.0%} more by SGD" if sgd_share else ""
    return f"{most}{counted(training.steps, 'step')} on batches of {training.batch_size:,}{further}"
