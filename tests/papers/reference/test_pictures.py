"""The snapshot's pictures have a palette."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from uqflow.jobs.record_reference import _shrink


def test_pale_bands_keep_their_colours(tmp_path):
    picture = tmp_path / "bands.png"
    figure = Figure(figsize=(6, 4))
    lines, bands = figure.subplots(1, 2)
    lines.plot(np.random.default_rng(0).normal(size=(30, 10)))
    bands.bar(range(10), 1, color=[f"C{each}" for each in range(10)], alpha=0.18)
    figure.savefig(picture)
    Image.open(picture).convert("RGB").save(picture, dpi=(100, 100))
    before = np.asarray(Image.open(picture)).astype(int)

    _shrink(picture)

    small = Image.open(picture)
    assert small.mode == "P"
    columns = bands.transData.transform([(each, 0.5) for each in range(10)])[:, 0].astype(int)
    change = np.asarray(small.convert("RGB")) - before
    assert len(np.unique(before[200, columns], axis=0)) == 10
    assert np.abs(change[200, columns]).max() <= 2
