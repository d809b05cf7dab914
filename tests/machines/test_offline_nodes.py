"""A backbone's weights are fetched where Snakemake runs, since a node may have no network."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from safetensors.torch import save

from checkout import Checkout, on_path, only

timm = pytest.importorskip("timm", reason="it needs the extra `backbone`")
NAME = "test_resnet.r160_in1k"
# A job has ended by the time that qsub answers, and the hub is down for as long as it runs.
QSUB = """
for script; do :; done
export PBS_JOBID=$$.pbs PBS_O_WORKDIR=$PWD
touch on_node; sh "$script" > node.log 2>&1; rm on_node
echo $PBS_JOBID
"""


@pytest.fixture
def hub(tmp_path):
    """Its address, and the requests that it got from a node."""
    weights, from_node = save(timm.create_model(NAME).state_dict()), []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if is_down := (tmp_path / "on_node").exists():
                from_node.append(self.path)
            self.send_response(200 if self.path.endswith(".safetensors") and not is_down else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", "b" * 40)
            self.send_header("Content-Length", str(len(weights)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(weights)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", from_node
        server.shutdown()


@pytest.mark.slow
def test_features_are_extracted_on_a_node_that_never_asks_the_hub(tmp_path, hub):
    address, from_node = hub
    sizes = {"train_size": 10, "validation_size": 5, "test_size": 5}
    dataset = {"source": "demo_digits", "ood": ["flipped_vertically"], "backbone": NAME} | sizes
    checkout = Checkout.create(tmp_path, only(mine={"dataset": dataset, "methods": {"map": {}}}))
    checkout.environment = {k: v for k, v in checkout.environment.items() if k[:3] != "HF_"}
    checkout.environment |= on_path(tmp_path, qsub=QSUB, qstat="echo Unknown Job Id; exit 153")
    checkout.environment |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "cache")}
    target = "results/tiny/datasets/mine/0.npz"
    profile = "--profile", "profiles/cluster-generic", "--seconds-between-status-checks", "1"
    checkout.run(target, *profile, "--retries", "0")
    assert from_node == []
    assert checkout.pending(target) == set()
