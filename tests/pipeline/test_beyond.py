"""Experiments beyond the papers stay out of `all`."""

import pytest

from checkout import Checkout, default_config, merged, only, papers_plan
from uqflow.core.errors import UqflowError
from uqflow.pipeline import summaries, targets

CONFIG = only(
    hybrid_regression={"methods": {"mcd": {}}},
    hybrid_circles={"methods": {"mcd": {}}},
    cdn_cubic={"beyond": True, "methods": {"mcd": {}}},
)


def test_each_target_runs_only_its_own_experiments(tmp_path):
    checkout = Checkout.create(tmp_path, CONFIG)
    papers, beyond = checkout.pending("all"), checkout.pending("beyond")
    assert {"train/hybrid_regression/mcd/0", "metrics", "provenance", "report"} < papers
    assert beyond == {
        "dataset/cdn_cubic/0",
        *(f"{stage}/cdn_cubic/mcd/0" for stage in ("train", "predict", "score")),
        *("figures/cdn_fig5", "figures/cdn_fig5_noise", "beyond/metrics", "beyond/provenance"),
    }
    assert not papers & beyond


def test_their_settings_change_no_summary_of_all():
    def specs(steps):
        changed = {"experiments": {"cdn_cubic": {"training": {"steps": steps}}}}
        plan = papers_plan(merged(default_config(), CONFIG, changed))
        of_all = [spec(plan, *plan.part()) for spec in (summaries.metrics, summaries.provenance)]
        return [*of_all, summaries.report(plan)], summaries.provenance(plan, *plan.part(True))

    (of_all, own), (of_all_after, own_after) = specs(10), specs(20)
    assert of_all == of_all_after
    assert own["fingerprint"] != own_after["fingerprint"]


def test_a_config_without_any_is_refused():
    plan = papers_plan(merged(default_config(), only(cdn_cubic={})))
    with pytest.raises(UqflowError, match="no experiment with `beyond: true`"):
        targets.beyond(plan)
