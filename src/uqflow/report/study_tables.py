"""The tables that any experiment has: its results, its set-ups, and the settings that it tried."""

import numpy as np

from uqflow.data.dataset import OOD_SCORE
from uqflow.data.settings import corrupted_split
from uqflow.metrics.intervals import estimate
from uqflow.metrics.scoring import SCORES
from uqflow.metrics.temperature import MAX_TEMPERATURE, MIN_TEMPERATURE
from uqflow.report.labels import corruption_name, data_name
from uqflow.report.ood_baselines import baseline_notes, baseline_rows
from uqflow.report.results import AUXILIARY_MARK, EntryResults, Results
from uqflow.report.table import Column, Row, Table, estimated

ON_TEST = ("accuracy", "rmse", "nll", "cll", "crps", "brier", "ece", "coverage")
UNDER_SHIFT = ("accuracy", "rmse", "nll", "crps", "ece", "coverage")
NAMES = Column("method"), Column("label", "Method")
MIXING = (
    Column("min_ess", "ESS", ".0f"),
    Column("max_r_hat", "R-hat", ".3f"),
    Column("divergences", "Divergences", "d"),
)
MIXING_NOTE = (
    "ESS, R-hat and divergences are the worst of any seed's last E-step. They are of the "
    "predictions for validation rows."
)
CLL_NOTE = (
    "CLL is the log-likelihood at a temperature fitted on the other half of the test set, "
    "averaged over resplits; higher is better."
)


def results_table(results: Results) -> Table:
    (experiment,) = results.experiments
    entries, ood = experiment.entries, experiment.shown.ood
    scores = {key: SCORES[key].label for key in ON_TEST if entries[0].has_score(key)}
    columns = [estimated(key, heading) for key, heading in scores.items()]
    columns += [estimated(f"auroc_{name}", f"AUROC, {data_name(name)}") for name in ood]
    classifies, has_own = "cll" in scores, any(entry.own_ood_score for entry in entries)
    usual = "the largest class probability" if classifies else "the STD of the mean across draws"
    columns += [Column(OOD_SCORE, "OOD score")] * has_own
    helped = [entry for entry in entries if any(map(entry.trained_on, ood))]
    rows: list[Row] = [
        {
            **entry.origin(),
            "label": entry.label + AUXILIARY_MARK * (entry in helped),
            "trained_on_ood": entry in helped,
            **{key: estimate(entry.score(key)) for key in scores},
            **{f"auroc_{name}": estimate(entry.score("auroc", name)) for name in ood},
            OOD_SCORE: (entry.own_ood_score or usual).removeprefix("the "),
            **entry.mixing,
        }
        for entry in entries
    ]
    rows += baseline_rows(experiment, {f"auroc_{name}": name for name in ood})
    notes = [f"Scores are on the test set of {experiment.title}."]
    notes += [CLL_NOTE, *temperature_notes(results)] * classifies
    by = "each row's OOD score" if has_own else usual
    notes += [f"AUROC tells test inputs from OOD ones by {by}."] * bool(ood)
    notes += baseline_notes(results)
    notes += [MIXING_NOTE] * any(entry.worst_mixing for entry in entries)
    notes += [entry.auxiliary_note for entry in helped]
    return Table(results, [*NAMES, *columns, *MIXING, Column("trained_on_ood")], rows, notes)


def shifts_table(results: Results) -> Table:
    (experiment,) = results.experiments
    shown, entries = experiment.shown, experiment.entries
    scores = [key for key in UNDER_SHIFT if entries[0].has_score(key)]
    sets = {"Test set": ["test"]} | {name: [name] for name in shown.shifted_sets}
    sets |= {
        corruption_name(name): [corrupted_split(name, severity) for severity in severities]
        for name, severities in shown.corruptions.items()
    }
    rows: list[Row] = [
        {
            **entry.origin(),
            "shift": name,
            **{k: estimate(np.mean([entry.score(k, s) for s in splits], 0)) for k in scores},
        }
        for name, splits in sets.items()
        for entry in entries
    ]
    columns = [Column(key, SCORES[key].label, ".3f", interval=True) for key in scores]
    notes = ["A corruption's scores are means over its severities."] * bool(shown.corruptions)
    return Table(results, [Column("shift", "Shift"), *NAMES, *columns], rows, notes)


def setups_table(results: Results) -> Table:
    """The first experiment is the one that the others are set-ups of."""
    first = results.experiments[0]
    scores = [key for key in ON_TEST if first.entries[0].has_score(key)]
    ood = {f"auroc_{name}": name for each in results.experiments for name in each.shown.ood}
    rows: list[Row] = [
        {
            **entry.origin(),
            "setup": "default"
            if entry.experiment is first
            else entry.experiment.name.split(".")[-1],
            **{key: estimate(entry.score(key)) for key in scores if entry.has_score(key)},
            **{
                k: estimate(entry.score("auroc", s))
                for k, s in ood.items()
                if entry.has_score("auroc", s)
            },
        }
        for entry in results.entries
        if entry.shown.experiment == entry.experiment.name
    ]
    headings = {key: SCORES[key].label for key in scores}
    headings |= {key: f"AUROC, {data_name(name)}" for key, name in ood.items()}
    columns = [Column(key, heading, ".3f", interval=True) for key, heading in headings.items()]
    note = "A set-up has no row for a method that it leaves as it was."
    return Table(results, [Column("setup", "Set-up"), *NAMES, *columns], rows, [note])


def temperature_notes(results: Results) -> list[str]:
    """A half without errors drives the temperature to its bound, and its CLL then means little."""
    counts = []
    for entry in (each for each in results.entries if each.has_score("temperature")):
        fitted = [t for seed in entry.seeds for t in entry.repeats(seed, "temperature")]
        if hits := sum(not MIN_TEMPERATURE < each < MAX_TEMPERATURE for each in fitted):
            counts.append(f"{entry.experiment.title}, {entry.label}: {hits} of {len(fitted)}")
    if not counts:
        return ["No resplit's temperature reached its bounds."]
    return [f"The temperature reached a bound in some resplits. {'; '.join(counts)}."]


CANDIDATE_COLUMNS = (
    *NAMES,
    Column("settings", "Settings"),
    Column("validation_nll", "Mean validation NLL", ".4f"),
    Column("seeds", "Seeds"),
    Column("chosen", "Chosen"),
)


def candidates_table(results: Results) -> Table:
    rows = [row for entry in results.entries for row in _candidates(entry)]
    notes = ["Each candidate was fitted with that many seeds, from 0 on. The lowest mean chose."]
    if any(row["validation_nll"] is None for row in rows):
        notes.append("A candidate without a score diverged with at least one seed.")
    return Table(results, CANDIDATE_COLUMNS, rows, notes)


def _candidates(entry: EntryResults) -> list[Row]:
    return [
        {
            **entry.origin(of=tuple(range(candidate.get("seeds", 1)))),
            **candidate,
            "settings": ", ".join(f"{k} = {v}" for k, v in candidate["settings"].items()),
        }
        for candidate in entry.curves(entry.traced[0]).candidates
    ]
