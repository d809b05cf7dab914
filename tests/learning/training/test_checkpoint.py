import pytest
import torch

from uqflow.core.errors import UqflowError
from uqflow.learning.training.checkpoint import Checkpoint

TENSORS = {"weight": torch.arange(12.0).view(3, 4)}
FACTS = {"next": 7, "history": [{"loss": 0.1}]}


@pytest.fixture
def path(tmp_path):
    Checkpoint(tmp_path / "checkpoint", "settings").save(TENSORS, FACTS)
    return tmp_path / "checkpoint"


def test_what_was_saved_is_loaded(path):
    tensors, facts = Checkpoint(path, "settings").load()
    torch.testing.assert_close(tensors, TENSORS)
    assert facts == FACTS


def test_views_of_one_tensor_can_be_saved(path):
    weight = TENSORS["weight"]
    views = {"whole": weight, "transposed": weight.T, "row": weight[1]}
    Checkpoint(path, "settings").save(views, {})
    torch.testing.assert_close(Checkpoint(path, "settings").load()[0], views)


def test_a_first_run_finds_nothing_and_says_nothing(tmp_path, caplog):
    assert Checkpoint(tmp_path / "checkpoint", "settings").load() is None
    assert not caplog.records


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[:-5], id="truncated"),
        pytest.param(lambda content: content[:-1] + bytes([content[-1] ^ 1]), id="one-bit"),
        pytest.param(lambda content: content.replace(b'"next": 7', b'"next": 8'), id="facts"),
    ],
)
def test_a_corrupt_checkpoint_is_discarded_with_a_log_line(path, damage, caplog):
    path.write_bytes(damage(path.read_bytes()))
    assert Checkpoint(path, "settings").load() is None
    assert caplog.messages == [f"Discarding checkpoint {path}: it is corrupt"]
    assert not path.exists()


def test_a_checkpoint_from_other_settings_is_discarded_with_a_log_line(path, caplog):
    assert Checkpoint(path, "other settings").load() is None
    assert f"Discarding checkpoint {path}: it comes from other settings" in caplog.text
    assert not path.exists()


@pytest.mark.parametrize(("seconds", "due"), [("0", True), ("inf", False)])
def test_the_environment_sets_how_often_to_save(path, monkeypatch, seconds, due):
    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", seconds)
    assert Checkpoint(path, "settings").is_due() == due


def test_an_interval_that_is_no_number_is_refused(path, monkeypatch):
    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", "often")
    with pytest.raises(UqflowError, match="UQFLOW_CHECKPOINT_SECONDS is 'often'"):
        Checkpoint(path, "settings")
