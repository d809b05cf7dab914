import itertools
import math
import re
from collections import defaultdict
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import yaml
from scipy import stats
from scipy.spatial.distance import cdist

from checkout import ROOT
from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.data.dataset import FINAL, Dataset, load_predictions, save_arrays, save_predictions
from uqflow.learning.catalog import BUILT_IN
from uqflow.pipeline import selections, summaries
from uqflow.pipeline.plan import Plan
from uqflow.report.figures.style import SPARE_COLOURS, line_of, paper_style
from uqflow.report.results import Results
from uqflow.report.selection import Selection

AWKWARD_LABEL = "_<script> $x_{$ and a label that goes on for far longer than any panel is wide"


def results_of(run, name):
    return Results(Selection(**summaries.exhibit(run.plan, name)["selection"]))


def draw(run, name):
    with paper_style():
        sheet = resolve(summaries.exhibit(run.plan, name)["make"])(results_of(run, name))
        sheet.finish()
    return sheet


def words_of(sheet):
    legends = (text for legend in sheet.figure.legends for text in legend.texts)
    return " ".join(text.get_text() for text in (*sheet.figure.texts, *legends))


def set_predictions(run, variant, seed, split, **summaries):
    path = Path(run.layout.predictions(variant, seed))
    predictions = load_predictions(path)
    predictions[FINAL][split] |= summaries
    save_predictions(path, predictions)
    run.score(variant, seed)


def test_curves_are_means_with_their_t_interval(rows_of):
    run = MadeUpRun(2, cdn_mnist={}).write_inputs()
    run.set_scores("cdn_mnist/cdn", "test", "accuracy", [0.39, 0.41], "authors", 0.5)
    certain, uniform = [0.0] + [-50.0] * 9, [-math.log(10)] * 10
    doubts = dict.fromkeys(("aleatoric", "logit_std", "prob_std"), np.ones(4))
    for seed, confident in enumerate([1, 3]):
        log_probs = np.array([certain] * confident + [uniform] * (4 - confident))
        set_predictions(run, "cdn_mnist/cdn", seed, "notmnist", log_probs=log_probs, **doubts)
    run.set_scores("cdn_mnist/cdn", "test", "accuracy", [0.9, 0.95])
    sheet = draw(run, "cdn_fig1")
    numbers = sheet.numbers.csv()
    (attacked,) = rows_of(numbers, panel="(c)", method="cdn", x="0.5")
    cdf = rows_of(numbers, panel="(b)", method="cdn")
    ends = [[float(row[k]) for k in ("y", "low", "high")] for row in (attacked, cdf[100], cdf[-1])]
    # The standard error is 0.01, and t's 97.5% quantile with 1 degree of freedom is 12.7062.
    assert ends == [pytest.approx([0.4, 0.272938, 0.527062]), [0.5, 0, 1], [1, 1, 1]]
    assert not rows_of(numbers, panel="(a)", method="cdn_ml10")
    for words in "CDN (0.925)", "“authors” protocol", "2 seeds", "95% Student's t interval":
        assert words in words_of(sheet)


def test_more_seeds_that_vary_as_much_give_a_narrower_band(rows_of):
    widths = []
    for seeds in 4, 8:
        run = MadeUpRun(seeds, cdn_fashion={"methods": {"cdn": {}}}).write_inputs()
        values = [0.4, 0.6] * (seeds // 2)
        run.set_scores("cdn_fashion/cdn", "test", "accuracy", values, "authors", 0.5)
        run.set_scores("cdn_fashion/cdn", "notmnist", "auroc", values)
        (curve,) = rows_of(draw(run, "cdn_fig7").numbers.csv(), series="accuracy", x="0.5")
        (mean,) = rows_of(draw(run, "cdn_seeds").numbers.csv(), series="mean_auroc")
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        for row in curve, mean:
            assert (float(row["low"]), float(row["high"])) == pytest.approx(expected, rel=1e-5)
        widths.append(float(curve["high"]) - float(curve["low"]))
    assert widths[1] < widths[0] / 2


def test_a_reliability_bin_has_the_interval_of_its_seeds_accuracies(rows_of):
    run = MadeUpRun(3, hybrid_mnist={}).write_inputs()
    for seed, right in enumerate([9, 10, 12]):
        classes = (np.arange(20) + (np.arange(20) >= right)) % 10
        log_probs = np.log(np.where(np.eye(10)[classes], 0.55, 0.05))
        set_predictions(run, "hybrid_mnist/mcd", seed, "test", log_probs=log_probs)
    (row,) = rows_of(draw(run, "hybrid_fig3").numbers.csv(), series="reliability")
    expected = stats.ttest_1samp([0.45, 0.5, 0.6], 0).confidence_interval()
    assert (float(row["low"]), float(row["high"])) == pytest.approx(expected, rel=1e-5)


def headings_by_row(sheet):
    rows = defaultdict(list)
    for text in sheet.figure.texts:
        if re.match(r"[A-E]\d?\*?  ", text.get_text()):
            rows[text.get_position()[1]].append(text.get_text().split()[0])
    return [" ".join(row) for row in rows.values()]


def test_the_papers_figures_have_their_panels_in_their_order_and_fit_a_page():
    three = {"methods": {"hybrid": {}, "vi": {}, "mcd": {}}}
    six = {"methods": {name: {} for name in ("cdn", "vmg", "mnf", "mcd", "ensemble", "kfac")}}
    run = MadeUpRun(1, hybrid_circles=three, hybrid_mnist=three, cdn_cubic=six, cdn_hetero=six)
    run.write_inputs()
    for name, rows in {
        "hybrid_fig2": ["A1 A2 A3 A4", "B1 B2 B3 C", "D1 D2 D3 E"],
        "hybrid_fig3": ["A1 A2 A3 B"],
        "cdn_fig5": ["A1 A2 A3 A4 A5 A6", "B1 B2 B3 B4 B5 B6"],
    }.items():
        sheet = draw(run, name)
        assert headings_by_row(sheet) == rows
        assert sheet.figure.get_figheight() < 9


def test_the_sampler_audit_says_of_each_engine_whether_it_converged(rows_of):
    run = MadeUpRun(1, hybrid_regression={}).write_inputs()
    assert "Pyro has converged: largest R-hat 1.010" in words_of(draw(run, "audit_sampler"))
    path = Path(run.layout.sampler_moments("hybrid_regression/hybrid", 0))
    with np.load(path) as stored:
        changes = {"pyro/max_r_hat": 1.2, "pyro/transitions": 4000, "compiled/transitions": 1000}
        arrays = dict(stored) | changes
    save_arrays(path, arrays)
    sheet = draw(run, "audit_sampler")
    assert "Pyro has not converged in 4,000 transitions" in words_of(sheet)
    assert "Compiled NUTS has converged in 1,000 transitions" in words_of(sheet)
    first = rows_of(sheet.numbers.csv(), series="ess_per_transition")[0]
    assert float(first["compiled"]) == pytest.approx(4 * float(first["pyro"]), rel=1e-4)


def test_figure_1_without_attacks_or_a_second_seed(rows_of):
    sheet = draw(MadeUpRun(1, cdn_mnist={"attacks": None}).write_inputs(), "cdn_fig1")
    rows = rows_of(sheet.numbers.csv())
    assert {row["panel"] for row in rows} == {"(a)", "(b)", "legend"}
    assert {row["low"] for row in rows} == {""}
    assert "1 seed (seed 0)" in words_of(sheet)


def test_toy_bands_are_three_stds_with_and_without_noise(rows_of):
    run = MadeUpRun([4], cdn_cubic={}).write_inputs()
    moments = {"mean": 1.0, "std": 3.0, "noise_std": 4.0}
    set_predictions(
        run, "cdn_cubic/cdn", 4, "grid", **{k: np.full(241, moments[k]) for k in moments}
    )
    sheet = draw(run, "cdn_fig5_noise")
    rows = rows_of(sheet.numbers.csv(), method="cdn")
    bands = {(row["series"], row["low"], row["high"]) for row in rows}
    assert bands == {("std", "-8", "10"), ("total_std", "-14", "16")}
    plain = rows_of(draw(run, "cdn_fig5").numbers.csv(), method="cdn")
    assert {(row["low"], row["high"]) for row in plain} == {("-14", "16")}
    for words in "σ² = 0.5", "Noise: by input", "seed 4":
        assert words in words_of(sheet)


@pytest.mark.parametrize("stds", [[0.0] * 20, [0.0] * 10 + [0.5] * 10])
def test_histograms_count_stds_of_zero(stds, rows_of):
    run = MadeUpRun(1, hybrid_mnist={}).write_inputs()
    for split in "test", "noise":
        set_predictions(run, "hybrid_mnist/mcd", 0, split, prob_std=np.array(stds))
    bins = rows_of(draw(run, "hybrid_fig3").numbers.csv(), series="prob_std", split="noise")
    assert float(bins[0]["share"]) == stds.count(0) / 20
    assert sum(float(row["share"]) for row in bins) == 1


def test_dpn_is_flagged_on_its_auxiliary_set_alone(rows_of):
    sheet = draw(MadeUpRun(1, cdn_fashion={}).write_inputs(), "cdn_fig6")
    flagged = rows_of(sheet.numbers.csv(), trained_on_ood="true")
    assert {(row["method"], row["series"]) for row in flagged} == {("dpn", "mnist")}
    assert "MNIST†" in words_of(sheet)
    assert "† DPN was trained" in words_of(sheet)


@pytest.mark.parametrize("auroc", [0, 0.6, 1])
def test_the_stretched_auroc_axis_has_a_scale_when_all_seeds_agree(auroc):
    run = MadeUpRun(2, cdn_mnist={"methods": {"cdn": {}}}).write_inputs()
    run.set_scores("cdn_mnist/cdn", "notmnist", "auroc", [auroc, auroc])
    axes = draw(run, "cdn_seeds").figure.axes[-1]
    low, high = axes.get_xlim()
    assert low < auroc < high
    assert sum(low < tick < high for tick in axes.get_xticks()) >= 2


def test_the_distance_audit_plots_each_std_against_the_nearest_training_point(rows_of):
    run = MadeUpRun(1, hybrid_circles={}).write_inputs()
    arrays = Dataset.load(Path(run.plan.dataset_path("hybrid_circles", 0))).arrays
    distances = cdist(arrays["plot/grid"], arrays["plot/train"]).min(1)
    set_predictions(
        run, "hybrid_circles/vi", 0, "grid", logit_std=distances, prob_std=distances / 8
    )
    numbers = draw(run, "audit_distance").numbers.csv()
    for series, scale in [("logit_std", 1), ("prob_std", 8)]:
        rows = rows_of(numbers, method="vi", series=series)
        assert len(rows) > 5
        assert all(abs(float(row["x"]) - scale * float(row["y"])) <= 0.1 for row in rows)


def test_rotation_curves_run_through_the_angles_in_order_and_state_their_scale(rows_of):
    run = MadeUpRun(1, beyond_mnist={}).write_inputs()
    for angle in (0, 90, 180):
        run.set_scores("beyond_mnist/map", f"rotated_{angle}", "accuracy", [1 - angle / 200])
    sheet = draw(run, "beyond_rotation")
    rows = rows_of(sheet.numbers.csv(), method="map", series="accuracy")
    assert [(float(r["x"]), float(r["y"])) for r in rows] == [(0, 1), (90, 0.55), (180, 0.1)]
    assert "20 training images of MNIST; hidden units 100; 2,000 steps" in words_of(sheet)


def test_many_rotation_curves_are_dealt_out_over_rows(rows_of):
    methods = {name: {} for name in ("map", "vi", "mcd", "cdn", "vmg", "mnf", "laplace")}
    run = MadeUpRun(1, beyond_mnist={"methods": methods}).write_inputs()
    rows = rows_of(draw(run, "beyond_rotation").numbers.csv(), series="accuracy", x="0")
    assert [row["panel"] for row in rows] == ["(a)"] * 4 + ["(e)"] * 3
    assert sorted(row["method"] for row in rows) == sorted(methods)


def test_each_row_of_seeds_bears_its_methods_name():
    axes = draw(MadeUpRun(1, cdn_mnist={}).write_inputs(), "cdn_seeds").figure.axes[0]
    names = {text.get_position()[1]: text.get_text() for text in axes.texts}
    assert names == {0: "CDN", 1: "CDN (cdn_ml10)", 2: "DPN"}


def test_two_experiments_on_the_same_data_are_told_apart_where_their_seeds_differ():
    run = MadeUpRun(None, beyond_mnist={"seeds": 1}, beyond_lenet={"seeds": 2})
    assert results_of(run, "beyond_rotation").seeds_note == (
        "MNIST (beyond_mnist): 1 seed (seed 0). MNIST (beyond_lenet): 2 seeds (seeds 0, 1)."
    )


def test_the_rotation_figure_asks_for_rotations():
    plain = {"dataset": {"source": "mnist", "ood": ["notmnist"]}}
    with pytest.raises(UqflowError, match=r"Set experiments\.beyond_mnist\.dataset\.rotations"):
        draw(MadeUpRun(1, beyond_mnist=plain).write_inputs(), "beyond_rotation")


def test_predictions_that_are_not_finite_are_refused():
    run = MadeUpRun(1, cdn_cubic={}).write_inputs()
    with pytest.raises(UqflowError, match="not finite"):
        set_predictions(run, "cdn_cubic/cdn", 0, "grid", std=np.full(241, np.nan))


def test_each_method_has_a_colour_and_its_variants_differ_in_colour_and_line():
    colours = {record.colour for record in BUILT_IN.values()} - {None, *SPARE_COLOURS}
    assert len(colours) == sum(bool(record.colour) for record in BUILT_IN.values())
    cdn, variant = map(line_of, results_of(MadeUpRun(1, cdn_mnist={}), "cdn_fig3").entries)
    assert cdn["color"] == BUILT_IN["cdn"].colour != variant["color"]
    assert cdn["linestyle"] != variant["linestyle"]


def looks_in(config):
    plan = Plan(config)
    results = Results(selections.whole(plan, *plan.experiments))
    return {
        experiment.name: {e.name: line_of(e) for e in experiment.entries if ".lambda" not in e.name}
        for experiment in results.experiments
    }


def test_the_shipped_entries_keep_one_look_that_no_entry_beside_them_has():
    config = yaml.safe_load((ROOT / "config/config.yaml").read_bytes())
    looks = looks_in(config)
    everywhere = {name: look for each in looks.values() for name, look in each.items()}
    fewer = looks_in(config | {"only": ["cdn_vib10", "vmg10", "cdn_1", "last"]})
    for each in *looks.values(), *fewer.values():
        assert each.items() <= everywhere.items()
        assert len({look["color"] for look in each.values()}) == len(each)


def test_a_config_as_a_snapshot_records_it_gives_the_same_looks():
    plan = Plan({"experiments": EXPERIMENTS})
    recorded = {name: each.model_dump(mode="json") for name, each in plan.experiments.items()}
    assert Plan({"experiments": recorded}).looks == plan.looks


def test_entries_differ_in_look_when_they_outnumber_the_colours():
    methods = {f"dropout{n}": {"method": "mcd"} for n in range(20)}
    (looks,) = looks_in(
        {"experiments": {"own": EXPERIMENTS["cdn_cubic"] | {"methods": methods}}}
    ).values()
    assert looks["dropout0"]["color"] == BUILT_IN["mcd"].colour
    assert len({(look["color"], look["linestyle"]) for look in looks.values()}) == 20


def test_nothing_overlaps_or_is_clipped_whatever_the_labels():
    hybrid = EXPERIMENTS["hybrid_circles"]["methods"]["hybrid"] | {"label": AWKWARD_LABEL}
    methods = {"hybrid": hybrid, "vi": {}, "mcd": {}, "ensemble": {}}
    sheet = draw(MadeUpRun(2, hybrid_circles={"methods": methods}).write_inputs(), "hybrid_fig2")
    figure = sheet.figure
    assert "$x_{$" in words_of(sheet)
    assert "Reduced run" not in words_of(sheet)
    with paper_style():
        boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.texts, *figure.legends)]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.fully_overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_files_do_not_depend_on_the_time_or_the_users_settings(monkeypatch):
    run = MadeUpRun(2, cdn_fashion={}).write_inputs()
    first = [path.read_bytes() for path in run.make("cdn_fig7").values()]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"axes.grid": True, "savefig.bbox": "tight", "text.usetex": True}):
        assert [path.read_bytes() for path in run.make("cdn_fig7").values()] == first
