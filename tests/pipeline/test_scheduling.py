import pytest

from checkout import Checkout, only

CONFIG = only(cdn_hetero={"training": {"steps": 5}, "methods": {"vmg": {}, "mcd": {}}})
MODELS = [f"results/tiny/models/cdn_hetero/{method}/0/model.json" for method in ("vmg", "mcd")]


@pytest.mark.parametrize(
    ("limit", "polls"), [((), False), (("--max-jobs-per-timespan", "50/1s"), True)]
)
def test_the_scheduler_polls_only_under_a_rate_limit_that_the_user_set(tmp_path, limit, polls):
    output = Checkout.create(tmp_path, CONFIG).run(*MODELS, "--cores", "1", "--verbose", *limit)
    passes, jobs = output.count("Ready jobs:"), output.count("Finished jobid")
    assert passes >= jobs == 3
    assert (passes > jobs) == polls
