from tiny_models import CLASSES, examples, recipe, shape, training_data
from uqflow.data.dataset import Dataset, Facts
from uqflow.jobs import compare_samplers
from uqflow.learning.sampling.engines import ENGINES, sample_compiled
from uqflow.learning.stored_networks import save_model
from uqflow.learning.training.fit import fit


def test_the_audit_gives_pyro_the_models_own_effort_and_its_retries(tmp_path, monkeypatch):
    options = {"warmup": 12, "draws": 10, "max_tree_depth": 3, "retries": 1}
    save_model(fit(recipe("hybrid", options, steps=1), shape(), training_data(), 0), tmp_path)
    x, y = examples()
    arrays = {"x/train": x.numpy(), "y/train": y.numpy()}
    Dataset(Facts("classification", CLASSES), arrays).save(tmp_path / "data.npz")
    efforts = []

    def recording(layer, whitening, warmup, draws, seed, max_depth, _):
        efforts.append((warmup, draws, max_depth))
        return sample_compiled(layer, whitening, warmup, draws, seed, max_depth)

    monkeypatch.setitem(ENGINES, "pyro", recording)
    monkeypatch.setattr(compare_samplers, "claim_process", lambda device: x.device)
    files = ("data.npz", "model.json", "moments.npz", "seconds.json")
    compare_samplers.run({"seed": 0}, *(tmp_path / name for name in files))
    assert efforts == [(12, 10, 3), (12, 20, 3)]
