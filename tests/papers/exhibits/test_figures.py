import itertools
import math
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from papers.exhibits.made_up import EXPERIMENTS, MadeUpRun
from uqflow.core.errors import UqflowError
from uqflow.core.lazy import resolve
from uqflow.data.dataset import FINAL, Dataset, load_predictions, save_predictions
from uqflow.learning.catalog import BUILT_IN
from uqflow.pipeline import summaries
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


def test_curves_are_means_with_the_range_of_seeds(rows_of):
    run = MadeUpRun(2, cdn_mnist={}).write_inputs()
    run.set_scores("cdn_mnist/cdn", "test", "accuracy", [0.2, 0.6], "authors", 0.5)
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
    assert [
        [row[key] for key in ("y", "low", "high")] for row in (attacked, cdf[100], cdf[-1])
    ] == [
        ["0.4", "0.2", "0.6"],
        ["0.5", "0.25", "0.75"],
        ["1", "1", "1"],
    ]
    assert not rows_of(numbers, panel="(a)", method="cdn_ml10")
    for words in "CDN (0.925)", "“authors” protocol", "2 seeds", "lowest to the highest seed":
        assert words in words_of(sheet)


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
    sheet = draw(run, "cdn_fig5")
    rows = rows_of(sheet.numbers.csv(), method="cdn")
    bands = {(row["series"], row["low"], row["high"]) for row in rows}
    assert bands == {("std", "-8", "10"), ("total_std", "-14", "16")}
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
    low, high = axes.get_ylim()
    assert low < auroc < high
    assert sum(low < tick < high for tick in axes.get_yticks()) >= 2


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
