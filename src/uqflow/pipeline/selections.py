"""Which runs of a plan's entries a figure, a table or a summary reads."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from uqflow.core.files import read_json
from uqflow.data.image_sets.sources import STAND_INS
from uqflow.learning.entry import Entry
from uqflow.pipeline.budgets import stages_of
from uqflow.pipeline.claims import scope
from uqflow.pipeline.claims.schema import Quantity
from uqflow.pipeline.config import base_of
from uqflow.pipeline.entries import LAMBDA, at_lambda
from uqflow.pipeline.exhibits import Exhibit
from uqflow.pipeline.plan import TUNING_SEED, Plan
from uqflow.report.selection import Recorded, Selection, ShownEntry, ShownExperiment


def whole(plan: Plan, *names: str) -> Selection:
    """Every entry's scores, the attacks that some target shows, and the sweep's trials."""
    experiments = {}
    for experiment in names:
        methods = experiments[experiment] = {
            name: _shown(
                plan,
                _as_chosen(plan, each),
                _seeds(plan, experiment, name),
                _all_attacks(plan, each),
            )
            for name, each in plan.entries[experiment].items()
        }
        for value, trial in plan.lambda_trials(experiment).items():
            methods[f"{plan.swept(experiment)[0].name}.lambda{value!r}"] = _shown(plan, trial)
    return _selection(plan, experiments)


def lambda_sweep(plan: Plan, experiment: str) -> Selection:
    trials = plan.lambda_trials(experiment).values()
    return _selection(plan, {experiment: {each.name: _shown(plan, each) for each in trials}})


def of_claims(plan: Plan, study: str = "") -> Selection:
    return reading(plan, scope.quantities_of(plan, scope.claims_of(plan, study)))


def of_own_setups(plan: Plan) -> Selection:
    """What the papers' claims read of the set-ups that a user has added or changed."""
    read = scope.quantities_of(plan, plan.published.claims or {"claims": {}}, shipped=False)
    return reading(plan, [each for each in read if each.experiment != base_of(each.experiment)])


def reading(plan: Plan, quantities: Iterable[Quantity]) -> Selection:
    """No more runs than have these quantities."""
    parts: dict[str, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    for each in quantities:
        parts[each.experiment][each.method].add(each.attack)

    def shown(name: str, key: str) -> ShownEntry:
        entry, read = plan.entries[name][key], parts[name][key]
        attacks = tuple(sorted(filter(None, read))) if _can_attack(plan, entry) else ()
        # A set-up's clean scores say whether its models have learnt anything.
        predicted = None in read or name != base_of(name)
        return _shown(plan, _as_chosen(plan, entry), _seeds(plan, name, key), attacks, predicted)

    def wanted(name: str) -> list[str]:
        return [key for key in plan.entries[name] if key in parts[name] and _seeds(plan, name, key)]

    return _selection(plan, {n: {key: shown(n, key) for key in wanted(n)} for n in plan.entries})


def of_exhibit(plan: Plan, exhibit: Exhibit) -> Selection:
    if exhibit.study == "claims":
        return of_claims(plan, exhibit.owner)

    def shown(name: str, key: str, entry: Entry) -> ShownEntry:
        if exhibit.study == "lambda":
            return _shown(plan, entry)
        return _shown(
            plan,
            _as_chosen(plan, entry),
            _seeds(plan, name, key)[: 1 if exhibit.study else None],
            _attacks(plan, exhibit, entry),
            predicted=bool({*entry.groups} & {*exhibit.groups}),
        )

    return _selection(
        plan,
        {
            name: {key: shown(name, key, e) for key, e in entries_in(plan, exhibit, name).items()}
            for name in exhibit.experiments
        },
    )


def entries_in(plan: Plan, exhibit: Exhibit, experiment: str) -> dict[str, Entry]:
    if experiment not in plan.experiments:
        return {}
    if exhibit.study == "lambda":
        return {trial.name: trial for trial in plan.lambda_trials(experiment).values()}
    found = {
        name: entry
        for name, entry in plan.entries[experiment].items()
        if exhibit.only_method in (None, entry.method)
        and ({*entry.groups} & {*exhibit.groups} or _attacks(plan, exhibit, entry))
    }
    return {} if all(each.is_baseline for each in found.values()) else found


def sampler_runs(plan: Plan, experiments: Collection[str]) -> list[tuple[str, int]]:
    """The comparisons of samplers that this run makes itself."""
    return [
        (shown.id, shown.seeds[0])
        for exhibit in plan.exhibits.values()
        if exhibit.study == "samplers"
        for shown in of_exhibit(plan, exhibit).entries
        if shown.experiment in experiments
        and shown.sampler_layout(plan.layout, shown.seeds[0]) == plan.layout
    ]


def reused_seeds(plan: Plan, experiments: Collection[str]) -> dict[str, tuple[int, ...]]:
    entries = (each for each in plan.variants.values() if each.experiment in experiments)
    found = {
        each.id: _recorded(plan, each, plan.recorded.seeds((each.experiment, each.name), each))
        for each in entries
        if plan.recorded
    }
    return {name: each.seeds for name, each in found.items() if each and each.seeds}


def _seeds(plan: Plan, experiment: str, key: str) -> tuple[int, ...]:
    entry = plan.entries[experiment][key]
    return plan.recorded.seeds((experiment, key), entry) if plan.recorded else entry.seeds


def _can_attack(plan: Plan, entry: Entry) -> bool:
    experiment = plan.experiments[entry.experiment]
    return bool(experiment.attacks) and experiment.task == "classification" and entry.is_network


def _attacks(plan: Plan, exhibit: Exhibit, entry: Entry) -> tuple[str, ...]:
    if not _can_attack(plan, entry):
        return ()
    attacks = (attack for group in entry.groups for attack in exhibit.attacked.get(group, ()))
    return tuple(dict.fromkeys(attacks))


def _drawn_attacks(plan: Plan, entry: Entry) -> set[str]:
    exhibits = (each for each in plan.exhibits.values() if entry.experiment in each.experiments)
    return {attack for each in exhibits for attack in _attacks(plan, each, entry)}


def _all_attacks(plan: Plan, entry: Entry) -> tuple[str, ...]:
    """Attacks run only where a figure shows them, or a claim reads them."""
    if not _can_attack(plan, entry):
        return ()
    return tuple(
        sorted({*_drawn_attacks(plan, entry), *scope.claimed_attacks(plan).get(entry.id, ())})
    )


def _attacked_seeds(
    plan: Plan, entry: Entry, seeds: tuple[int, ...], attacks: Collection[str]
) -> dict[str, tuple[int, ...]]:
    """They go by number, so that a run of one seed attacks it only if a run of all would."""
    if not attacks or not (count := plan.experiments[entry.experiment].attacked_seeds):
        return {}
    undrawn = sorted({*attacks} - _drawn_attacks(plan, entry))
    return dict.fromkeys(undrawn, tuple(seed for seed in seeds if seed < count))


def _recorded(plan: Plan, entry: Entry, seeds: tuple[int, ...]) -> Recorded | None:
    if plan.recorded is None:
        return None
    # A sweep's trials are never attacked, unless the winner takes its entry's place.
    is_attacked = entry.name in plan.entries[entry.experiment] or plan.config.use_best_lambda
    attacks = _all_attacks(plan, entry) if is_attacked else ()
    fewer = _attacked_seeds(plan, entry, seeds, attacks)
    by_seed = {seed: [a for a in attacks if seed in fewer.get(a, seeds)] for seed in seeds}
    return plan.recorded.take(entry, by_seed)


def _as_chosen(plan: Plan, entry: Entry) -> Entry:
    if not (plan.config.use_best_lambda and entry in plan.swept(entry.experiment)):
        return entry
    return at_lambda(entry, read_json(plan.lambda_choice(entry.experiment))["best"])


def _shown(
    plan: Plan,
    entry: Entry,
    seeds: tuple[int, ...] = (TUNING_SEED,),
    attacks: tuple[str, ...] = (),
    predicted: bool = True,
) -> ShownEntry:
    dataset, recipe = plan.experiments[entry.experiment].dataset, entry.recipe
    return ShownEntry(
        # A spec holds every entry of a report, and a command line must hold the spec.
        **dict(entry) | {"settings": {}, "modules": (), "summary": "", "seeds": seeds},
        predicted=predicted,
        attacks=attacks,
        attacked_seeds=_attacked_seeds(plan, entry, seeds, attacks),
        kl_weight=recipe.options.get(LAMBDA),
        trained_on_ood=dataset.auxiliary_name if entry.needs_auxiliary else None,
        recorded=_recorded(plan, entry, seeds),
        stages=stages_of(entry, plan.entries[entry.experiment]),
    )


def _selection(plan: Plan, entries: dict[str, dict[str, ShownEntry]]) -> Selection:
    experiments = {}
    for name, given in entries.items():
        if methods := _less_unrecorded_baselines(plan, given):
            dataset = plan.experiments[name].dataset
            seeds = {seed for shown in methods.values() for seed in shown.run_seeds}
            experiments[name] = ShownExperiment(
                source=Path(dataset.source).name or dataset.source,
                ood=dataset.ood_names,
                corruptions=dataset.corruptions,
                shifted_sets=tuple(dataset.shifted_sets),
                datasets={seed: plan.dataset_path(name, seed) for seed in sorted(seeds)},
                methods={key: _with_look(plan, key, shown) for key, shown in methods.items()},
                train_size=dataset.train_size,
                reduced=_is_reduced(plan, name, methods.values()),
                stand_in=any(image_set in STAND_INS for image_set in dataset.image_sets),
            )
    return Selection(root=plan.layout.root, experiments=experiments)


def _less_unrecorded_baselines(plan: Plan, methods: dict[str, ShownEntry]) -> dict[str, ShownEntry]:
    """What is made of recorded runs alone needs no data, though its snapshot lacks baselines."""
    others = [each for each in methods.values() if not each.is_baseline]
    if not (plan.recorded and others) or any(each.run_seeds for each in others):
        return methods
    return {
        key: e for key, e in methods.items() if not e.is_baseline or plan.recorded.recorded_seeds(e)
    }


def _with_look(plan: Plan, key: str, shown: ShownEntry) -> ShownEntry:
    """It goes by the config's key, since its runs may bear the name of a twin or of a trial."""
    return shown.model_copy(update={"look": plan.looks.get((key, shown.method), shown.look)})


def _is_reduced(plan: Plan, name: str, entries: Collection[ShownEntry]) -> bool:
    """Whether anything shown departs from the published config, or from the paper's steps."""
    experiment, defaults = plan.experiments[name], plan.defaults
    if (default := defaults.experiments.get(name)) is None:
        bases = whole(plan, base_of(name)).experiments.values() if name != base_of(name) else ()
        return any(each.reduced for each in bases)
    return (
        experiment.training.steps < plan.published.steps.get(name, 0)
        or experiment.dataset != default.dataset
        or (experiment.attacks != default.attacks and any(each.attacks for each in entries))
        or any(
            _scale(plan.variants[each.id]) != _scale(defaults.variants[each.id])
            for each in entries
            if each.id in defaults.variants
        )
    )


def _scale(entry: Entry) -> tuple[object, ...]:
    """Its settings, less the choice of sampling engine, which follows the hardware."""
    recipes = [each.model_dump(exclude={"options": {"engine"}}) for each in entry.recipes]
    return recipes, entry.settings.get("draws")
