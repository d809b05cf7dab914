import re

import pytest
import torch

from checkout import Checkout, only

CONFIG = only(cdn_hetero={"training": {"steps": 5}, "methods": {"vmg": {}, "mcd": {}}})
MODELS = [f"results/tiny/models/cdn_hetero/{method}/0/model.json" for method in ("vmg", "mcd")]


@pytest.mark.parametrize(
    ("limit", "polls"),
    [((), False), pytest.param(("--max-jobs-per-timespan", "50/1s"), True, marks=pytest.mark.slow)],
)
def test_the_scheduler_polls_only_under_a_rate_limit_that_the_user_set(tmp_path, limit, polls):
    output = Checkout.create(tmp_path, CONFIG).run(*MODELS, "--cores", "1", "--verbose", *limit)
    passes, jobs = output.count("Ready jobs:"), output.count("Finished jobid")
    assert passes >= jobs == 3
    assert (passes > jobs) == polls


@pytest.mark.parametrize(
    ("resources", "at_once"),
    [((), 1), pytest.param(("--resources", "gpu=2"), 2, marks=pytest.mark.slow)],
)
def test_gpu_jobs_take_turns_unless_the_user_names_more_gpus(tmp_path, resources, at_once):
    config = CONFIG | {"gpus": 1, "gpu_jobs": ["vmg", "mcd", "predictions"]}
    checkout = Checkout.create(tmp_path, config)
    predictions = [
        path.replace("models", "predictions").replace("/model.json", ".npz") for path in MODELS
    ]
    output = checkout.run(*predictions, "--cores", "2", *resources)
    running, most = set(), 0
    for job, ended in re.findall(
        r"rule \w+_on_gpu:.*?jobid: (\d+)|Finished jobid: (\d+)", output, re.DOTALL
    ):
        running = (running | {job}) - {ended, ""}
        most = max(most, len(running))
    assert most == at_once
    assert output.count("rule predict_splits_on_gpu:") == 2
    if not torch.cuda.is_available():
        assert output.count("No GPU found; using the CPU") == 4
