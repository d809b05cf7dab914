import logging

import torch

from tiny_models import training_data
from uqflow.learning.recipe import Training
from uqflow.learning.training.checkpoint import Checkpoint
from uqflow.learning.training.session import Session


def session(batch_size=4, seed=0, checkpoint=None):
    return Session(training_data(rows=12), Training(batch_size=batch_size), seed, checkpoint)


def epoch(session, number=0, stream=0):
    return torch.cat([session.rows(3 * number + step, stream) for step in range(3)]).tolist()


def test_an_epoch_visits_every_row_once():
    assert sorted(epoch(session(), number=2)) == list(range(12))


def test_epochs_streams_and_seeds_each_shuffle_anew():
    one = session()
    orders = [epoch(one), epoch(one, number=1), epoch(one, stream=1), epoch(session(seed=1))]
    assert len(set(map(tuple, orders))) == 4


def test_a_steps_rows_do_not_depend_on_the_steps_before():
    walked = session()
    rows = [walked.rows(step) for step in range(8)]
    assert torch.equal(session().rows(7), rows[7])


def test_a_batch_size_beyond_the_data_gives_all_of_it():
    assert sorted(session(batch_size=200).rows(5).tolist()) == list(range(12))


def test_each_stream_keeps_its_inputs_beside_their_targets():
    one = session()
    x, y = one.batch(4, streams=2)
    for stream in range(2):
        rows = one.rows(4, stream)
        assert torch.equal(x[stream], one.data.train.x[rows])
        assert torch.equal(y[stream], one.data.train.y[rows])


def test_resuming_in_a_second_loop_skips_the_first(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("UQFLOW_CHECKPOINT_SECONDS", "0")
    caplog.set_level(logging.INFO)

    def two_loops(checkpoint=None, killed_at=None):
        one, total, visited = session(checkpoint=checkpoint), torch.zeros(()), []
        for name in ("first", "second"):
            for index in one.iterate(3, {"total": total}, name):
                if (name, index) == killed_at:
                    return None
                total += one.noise.normal()
                visited.append((name, index))
        return total, visited

    two_loops(Checkpoint(tmp_path / "checkpoint", "settings"), killed_at=("second", 1))
    total, visited = two_loops(Checkpoint(tmp_path / "checkpoint", "settings"))
    assert visited == [("second", 1), ("second", 2)]
    assert total == two_loops()[0]
    assert "Resuming from the checkpoint at second 1 of 3" in caplog.text


def test_a_full_batch_is_the_data_itself_for_every_stream():
    one = session(batch_size=200)
    torch.testing.assert_close(one.batch(3), one.data.train)
    for streams, whole in zip(one.batch(3, streams=2), one.data.train, strict=True):
        torch.testing.assert_close(streams, torch.stack([whole, whole]))
