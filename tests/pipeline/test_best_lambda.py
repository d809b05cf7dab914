import json

import pytest

from checkout import Checkout, only

CONFIG = only(
    cdn_mnist={
        "dataset": {"source": "demo_digits", "ood": ["noise"], "auxiliary": None}
        | {"validation_size": 50, "test_size": 50},
        "network": {"hidden": [8]},
        "training": {"steps": 5, "batch_size": 50},
        "draws": 4,
        "attacks": None,
        # The sweep's one value wins, and it is not the configured one.
        "lambda_sweep": {"values": [0.5], "followers": []},
        "methods": {"cdn": {}},
    }
)


@pytest.mark.slow
def test_switching_to_the_best_lambda_rebuilds_a_finished_table(tmp_path):
    checkout = Checkout.create(tmp_path, CONFIG)
    table = checkout.results / "tables/cdn_table1.csv"
    checkout.run("cdn_table1", "--cores", "2")
    configured = table.read_text()
    checkout.run("cdn_table1", "--cores", "2", "--config", "use_best_lambda=true")
    assert json.loads((checkout.results / "lambda/cdn_mnist.json").read_text())["best"] == 0.5
    assert table.read_text() != configured
