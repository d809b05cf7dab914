import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from uqflow.core.errors import UqflowError
from uqflow.data.columns.encoder import Encoder
from uqflow.data.columns.matching import parse_features
from uqflow.data.columns.understand import understand
from uqflow.data.reading import limits
from uqflow.data.reading.read import read_table
from uqflow.data.reading.table import RawTable


def understood(path, target=None):
    return understand(read_table(path), target, min_rows=1)


def test_xlsx_with_a_cover_sheet_and_an_offset_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [
        ["Title"],
        [],
        [None, "when", "x", "y"],
        [None, datetime.date(2024, 2, 1), 1.234, True],
        [None, datetime.date(2024, 1, 2), "#DIV/0!", False],
        [None, datetime.date(2024, 1, 3), "5.678", True],
    ]:
        sheet.append(row)
    book.save(tmp_path / "book.XLSX")
    found = understood(tmp_path / "book.XLSX", "y")
    assert found.features["x"].fillna(0).tolist() == [1.234, 0, 5.678]
    assert found.features["when"].dt.month.tolist() == [2, 1, 1]
    assert found.schema.classes == ["False", "True"]
    assert "'Data'" in found.notes[0]


def test_parquet_types(tmp_path):
    pd.DataFrame(
        {
            "price": [decimal.Decimal("1.250"), None, decimal.Decimal("3.500")],
            "count": pd.array([1, None, 3], dtype="Int64"),
            "when": pd.to_datetime(["2024-01-01T01:00+01:00", None, "2024-01-03T00:00+01:00"]),
            "kind": pd.Categorical(["A", None, "b"]),
            "tags": [[1], [1], [2, 3]],
        },
        index=[7, 3, 9],
    ).to_parquet(tmp_path / "t.parquet")
    features = understood(tmp_path / "t.parquet").features
    assert list(features) == ["price", "count", "when", "kind", "tags"]
    assert features.iloc[0, :4].tolist() == [1.25, 1, pd.Timestamp("2024-01-01"), "a"]
    assert features.iloc[1, :4].isna().all()


def test_npz_with_x_and_y(tmp_path):
    x = np.arange(12.0).reshape(3, 2, 2)
    np.savez(tmp_path / "t.npz", y=np.array([b"a", b"b", b"a"]), X=x, names=["p", "q"], seed=1)
    found = understood(tmp_path / "t.npz", "y")
    assert list(found.features) == ["X_0", "X_1", "X_2", "X_3"]
    assert np.array_equal(found.features, x.reshape(3, 4))
    assert found.schema.classes == ["a", "b"]


def test_npz_with_one_array_a_column(tmp_path):
    np.savez(tmp_path / "t.npz", size=np.array([1, 2], ">f4"), kind=["a", "b"])
    assert understood(tmp_path / "t.npz").features.iloc[1].tolist() == [2.0, "b"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.array([{}, {}])}, "pickled"),
        ({"X": np.ones((3, 2)), "y": np.ones(2)}, "equal lengths"),
        ({"a": np.ones(3), "b": np.ones(2)}, "equal lengths"),
    ],
)
def test_npz_refusals(tmp_path, arrays, cause):
    np.savez(tmp_path / "t.npz", **arrays)
    with pytest.raises(UqflowError, match=cause):
        read_table(tmp_path / "t.npz")


def test_a_frame_keeps_its_rows_and_is_left_unchanged():
    frame = pd.DataFrame({0: np.arange(40.0), 1: [1.5, None, "2.5", 1] * 10}, index=[5] * 40)
    frame.iloc[1, 0] = np.nan
    before = frame.copy()
    features = understand(RawTable.from_frame(frame), None).features
    assert features.shape == (40, 2)
    assert features["1"].fillna(0).tolist()[:4] == [1.5, 0, 2.5, 1]
    pd.testing.assert_frame_equal(frame, before)


def save_images(folder, colours):
    for name, colour in colours.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 5), colour).save(folder / name)
    return folder


def test_image_folders(tmp_path):
    colours = {"dark/1.png": "black", "light/1.png": (51, 51, 51), ".cache/1.png": "red"}
    training = save_images(tmp_path / "training", colours)
    (training / "dark" / "broken.png").touch()
    found = understood(training)
    assert found.schema.classes == ["dark", "light"]
    assert "broken.png" in found.warnings[0]
    encoder = Encoder.fit(found.features, found.schema)
    assert encoder.width == 28 * 28
    assert np.allclose(encoder.transform(found.features), [[0], [0.2]])

    flat = save_images(tmp_path / "flat", {"b.png": "white", "a.png": (255, 0, 0)})
    inputs = encoder.transform(parse_features(read_table(flat), found.schema))
    assert np.allclose(inputs, [[0.299], [1]])
    with pytest.raises(UqflowError, match="sub-folder"):
        understood(flat, "label")
    (flat / "c.png").touch()
    with pytest.raises(UqflowError, match=r"c\.png"):
        read_table(flat)


def test_colour_is_kept_and_grey_images_fit_a_colour_model(tmp_path):
    found = understood(save_images(tmp_path / "t", {"r/1.png": "red", "b/1.png": "blue"}))
    assert found.features.iloc[:, :3].to_numpy().tolist() == [[0, 0, 1], [1, 0, 0]]
    grey = read_table(save_images(tmp_path / "grey", {"1.png": "white"}))
    assert np.array_equal(parse_features(grey, found.schema), np.ones((1, 3 * 28 * 28)))


RAMP = np.array([0, 1, 2, 40, 100])


def save_levels(folder, levels, suffix):
    for place, level in enumerate(levels):
        (folder / "ab"[place % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((9, 5), level)).save(folder / "ab"[place % 2] / f"{place}{suffix}")
    return folder


@pytest.mark.parametrize(
    ("levels", "suffix"),
    [
        (RAMP.astype(np.uint16) + 3000, ".png"),
        (RAMP.astype(np.uint16) * 600, ".pgm"),
        (RAMP.astype(np.uint16).astype(">u2"), ".tif"),
        (RAMP.astype(np.int32) * 10**6 - 5, ".tif"),
        (RAMP.astype(np.float32) * 1e-5 - 2e-4, ".tiff"),
    ],
)
def test_deep_images_keep_their_levels_on_one_scale(tmp_path, levels, suffix):
    found = understood(save_levels(tmp_path / "training", levels, suffix))
    assert np.allclose(found.features, RAMP[[0, 2, 4, 1, 3], None] / 100, atol=1e-6)
    schema = found.schema.model_validate_json(found.schema.model_dump_json())
    later = read_table(save_levels(tmp_path / "later", levels[3:4], suffix))
    assert np.allclose(parse_features(later, schema), 0.4, atol=1e-6)
    with pytest.raises(UqflowError, match="more than 8 bits"):
        parse_features(read_table(save_images(tmp_path / "shallow", {"1.png": "white"})), schema)


def test_a_model_without_a_range_reads_the_top_8_bits_and_refuses_floats(tmp_path):
    schema = understood(save_levels(tmp_path / "t", np.uint8([0, 9]), ".png")).schema
    deep = read_table(save_levels(tmp_path / "deep", np.uint16([51 * 256 + 200]), ".png"))
    assert np.allclose(parse_features(deep, schema), 0.2)
    floats = read_table(save_levels(tmp_path / "floats", np.float32([0.5]), ".tif"))
    with pytest.raises(UqflowError, match="share no scale"):
        parse_features(floats, schema)


def test_mixed_depths_and_pixels_that_are_no_numbers_are_warned_of(tmp_path):
    save_levels(tmp_path, np.uint16([300, 400]), ".png")
    save_levels(tmp_path, np.uint8([3]), ".bmp")
    save_levels(tmp_path, np.float32([np.nan]), ".tif")
    cut, skipped = understood(tmp_path).warnings[:2]
    assert "top 8 bits of 'a/0.png', 'b/1.png'" in cut
    assert "a/0.tif" in skipped


def test_a_long_sheet_is_refused_before_it_is_opened(tmp_path, monkeypatch):
    pd.DataFrame({"x": range(200), "y": "a"}).to_excel(tmp_path / "t.xlsx", index=False)
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(UqflowError, match="more than 50 rows"):
        read_table(tmp_path / "t.xlsx")
