"""Dates and durations in any spelling, and what only looks like them."""

import numpy as np
import pandas as pd
import pytest

import uqflow
from uqflow.comparison.request import Request
from uqflow.core.errors import UqflowError
from uqflow.data.columns.matching import parse_features, parse_targets
from uqflow.data.columns.schema import Column, Schema
from uqflow.data.columns.understand import understand
from uqflow.data.prepared import read_labelled
from uqflow.data.reading.table import RawTable, ReadOptions

RNG = np.random.default_rng(0)
STAMPS = pd.Series(pd.to_datetime(RNG.integers(1.6e9, 1.7e9, 40), unit="s"))
SECONDS = RNG.integers(1, 4 * 86_400, 40)


def read(cells, name="x"):
    table = RawTable.from_frame(pd.DataFrame({name: list(cells), "other": range(len(cells))}))
    found = understand(table, None, min_rows=1)
    return found.schema.columns[0], found.features.get(name), found


def again(found, cells):
    schema = Schema.model_validate_json(found.schema.model_dump_json())
    name = schema.columns[0].name
    table = RawTable.from_frame(pd.DataFrame({name: cells, "other": 0}))
    return parse_features(table, schema)[name].tolist()


FORMS = {
    "s": [
        *("%d %b %Y  %I:%M:%S %p", "%Y-%m-%d  %H:%M:%S", "%m/%d/%Y  %I:%M:%S %p"),
        *("%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d_%H%M%S", "%Y%m%d-%H%M%S", "%Y%m%d %H:%M:%S"),
        *("%d%b%Y:%H:%M:%S", "%d%b%y:%H:%M:%S", "%d/%b/%Y:%H:%M:%S +0000", "%Y:%m:%d %H:%M:%S"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y", "%a %b %d %H:%M:%S UTC %Y"),
        *("%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)", "%Y-%m-%d_%H-%M-%S"),
        *("%d-%b-%y %I.%M.%S.000000 %p", "%Y-%m-%d %H:%M:%S,000", "%Y-%m-%dT%H:%M:%SZ[UTC]"),
    ],
    "min": ["%Y%m%d:%H%M", "%Y%m%d %H%M", "%A, %B %d, %Y at %I:%M %p", "%d.%m.%Y - %H:%M Uhr"],
    "h": ["%Y-%m-%d %H", "%Y-%m-%dT%H", "%b %d %Y %I%p"],
    "D": [
        *("%d%b%Y", "%d%b%y", "%Y-%b-%d", "%b-%d-%Y", "%d/%b/%Y", "%A %d %B %Y", "%d. %B %Y"),
        *("%d. %m. %Y", "%Y. %m. %d.", "%Y年%m月%d日", "%Y_%m_%d", "%d %m %Y", "%G-W%V-%u"),
        *("%a %d/%m/%Y", "%b. %d, %Y", "%d %B, %Y"),
    ],
    "M": ["%b %Y", "%B %Y", "%b-%y", "%YM%m", "%Y/%m", "%m/%Y", "%Y %b"],
}


@pytest.mark.parametrize(("unit", "form"), [(u, f) for u, forms in FORMS.items() for f in forms])
def test_dates_read_back(unit, form):
    cells, truth = STAMPS.dt.strftime(form), STAMPS.dt.to_period(unit).dt.start_time
    column, values, found = read([*cells, "NA"])
    assert (column.kind, column.missing, found.warnings) == ("date", 1, [])
    assert values.tolist()[:-1] == truth.tolist()
    assert again(found, cells[:1]) == [truth[0]]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("March 3rd, 2022", "2022-03-03"),
        ("21st of August 2022", "2022-08-21"),
        ("25. März 2022", "2022-03-25"),
        ("1er févr. 2022", "2022-02-01"),
        ("25 de enero de 2022", "2022-01-25"),
        ("2022-01-25 10:00:00 PST", "2022-01-25 18:00"),
        ("1/25/2022 3:05 p.m.", "2022-01-25 15:05"),
        ("2022-Q3", "2022-07-01"),
        ("Q4 2022", "2022-10-01"),
        ("2022-W01", "2022-01-03"),
    ],
)
def test_dates_in_words_and_periods(cell, moment):
    assert read([cell, "2020-01-01"])[1][0] == pd.Timestamp(moment)


@pytest.mark.parametrize("number", [1643104800, 1643104800_000, 2022012510, 20220125100000])
def test_numbers_are_dates_only_if_the_name_says_so(number):
    assert read([number, number + 1], "timestamp")[1][0] == pd.Timestamp("2022-01-25 10:00")
    assert read([number, number + 1], "phone")[0].kind == "numeric"


def spelt(form):
    parts = [(s // 86_400, s // 3600 % 24, s // 60 % 60, s % 60, s // 3600) for s in SECONDS]
    return [form.format(d=d, h=h, m=m, s=s, hours=hours) for d, h, m, s, hours in parts]


@pytest.mark.parametrize(
    "cells",
    [
        [str(pd.Timedelta(seconds=s)) for s in SECONDS],
        [str(pd.Timedelta(seconds=s).to_pytimedelta()) for s in SECONDS],
        [pd.Timedelta(seconds=s).isoformat() for s in SECONDS],
        pd.to_timedelta(SECONDS, unit="s"),
        *map(spelt, ["{hours}:{m:02}:{s:02}", "PT{hours}H{m}M{s}S", "{hours}h{m}m{s}s"]),
        *map(spelt, ["{d}-{h:02}:{m:02}:{s:02}", "{d}.{h:02}:{m:02}:{s:02}"]),
        *map(spelt, ["{d}d {h}H {m}M {s}S", "{d} days, {h} hrs, {m} mins and {s} seconds"]),
    ],
)
def test_durations_are_seconds_in_training_and_in_new_rows(cells):
    column, values, found = read(cells)
    assert (column.kind, values.tolist(), found.warnings) == ("numeric", SECONDS.tolist(), [])
    assert again(found, cells[:1]) == [SECONDS[0]]
    assert again(found, ["90 min", "13:00:00"]) == [5400, 46_800]
    assert again(found, pd.to_timedelta([5], unit="s")) == again(found, [5]) == [5]


@pytest.mark.parametrize(
    ("name", "cells", "seconds"),
    [
        ("x", ["05:28.21", "1:03,5"], [328.21, 63.5]),
        ("x", ["59:12", "1:02:03"], [3552, 3723]),
        ("x", ["00:50:28", "00:25:03"], [3028, 1503]),
        ("x", ["45 min", "1h 30m", "2h", "1,5 h", "1h05", "0"], [2700, 5400, 7200, 5400, 3900, 0]),
        ("x", ["1 day", "2 weeks", "250 ms"], [86_400, 1_209_600, 0.25]),
        ("x", ["P1M", "PT1M"], [2_629_800, 60]),
        ("x", ["-1 days +23:00:00", "-1 day, 23:00:00", "-0:30:00"], [-3600, -3600, -1800]),
        ("arrival delay", ["09:00:00", "13:00:00"], [32_400, 46_800]),
        ("pace", ["4:30", "5:05"], [270, 305]),
        ("x mm:ss", ["34:30", "5:05"], [2070, 305]),
        ("hours", ["37:30", "40:00"], [135_000, 144_000]),
    ],
)
def test_durations(name, cells, seconds):
    _, values, found = read(cells, name)
    assert (values.tolist(), found.warnings) == (pytest.approx(seconds), [])
    assert again(found, cells[:1]) == pytest.approx(seconds[:1])


def test_two_fields_are_a_stated_assumption_and_never_a_guess_in_new_rows():
    _, values, found = read(["3:45", "12:10"], "duration")
    assert (values[0], "add 'mm:ss'" in found.warnings[0]) == (13_500, True)
    _, values, found = read(["44:51", "12:10"])
    assert (values[0], "add 'hh:mm'" in found.warnings[0]) == (2691, True)
    assert read(["44:51", "12:10"], "x hh:mm")[1][0] == 161_460
    with pytest.raises(UqflowError, match="'3:45' at row 1, where a duration"):
        again(read(["0:03:45", "0:12:10"])[2], ["3:45"])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", STAMPS.dt.strftime("%H:%M:%S")),
        ("x", STAMPS.dt.strftime("%H:%M")),
        ("x", ["1:05 AM", "2:10 AM"]),
        ("lap start", ["00:05:00", "01:10:00"]),
        ("departure", ["23:50:00", "25:10:00"]),
    ],
)
def test_times_of_day_stay_so(name, cells):
    assert read(cells, name)[0].time_of_day


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [f"20220125-{n:04}" for n in range(40)]),
        ("x", [f"{a}:{b}" for a, b in RNG.integers(18, 36, (40, 2))]),
        ("x", [f"{a}-{b}-{c}" for a, b, c in RNG.integers(20, 99, (40, 3))]),
        *(("x", cells.split()) for cells in ["1:10 1:20 1:50 1:100", "16:9 4:3", "1.2.10 2.0.1"]),
        *(("x", cells.split()) for cells in ["2D 3H 5S", "3m 1y 2y", "P1D P2D", "10-20 20-30"]),
        *(("x", cells.split()) for cells in ["2009/10 2010/11", "2010-2014 2015-2019", "Jan Feb"]),
        *(("x", cells.split()) for cells in ["MAR1 SEPT10", "1-2h 2-4h", "9:00-10:00 10:00-11:00"]),
        ("x", ["10.1.20.12", "10.10.12.22"]),
        ("x", ["1 Jan 2022 - 5 Jan 2022", "2022-01-05 - 2022-01-09"]),
        ("x", [*(f"{n} years" for n in range(2, 12)), "1 year", "10+ years"]),
        ("final score", ["21:15", "19:21"]),
        ("version", ["10.11.12", "2022.1.3"]),
        ("order_id", ["20220125_000001", "20220125_000002"]),
    ],
)
def test_lookalikes_are_neither(name, cells):
    column = read(cells, name)[0]
    assert column.kind in ("categorical", "ignored")


def test_a_duration_can_be_the_target(learn, load):
    def csv(cells):
        return pd.DataFrame({"x": RNG.normal(size=len(cells)), "y": cells}).to_csv(index=False)

    found = learn(csv(spelt("{d} days {h:02}:{m:02}:{s:02}")), "y")
    assert (found.schema.task, found.targets.tolist()) == ("regression", SECONDS.tolist())
    assert parse_targets(load(csv(["0:01:30", "2h"])), found.schema).tolist() == [90, 7200]
    assert learn(csv(["1 month", "2 years"] * 20), "y").schema.classes == ["1 month", "2 years"]

    with pytest.raises(UqflowError, match="'DNF' at line 42"):
        learn(content := csv([*spelt("{hours}:{m:02}:{s:02}"), "DNF"]), "y")
    assert learn(content, "y", missing=["DNF"]).targets.tolist() == SECONDS.tolist()
    for form in ("{h}:{m:02}:{s:02}", "{h}:{m:02}"):
        with pytest.raises(UqflowError, match=r"times of day.*--task regression"):
            learn(content := csv(spelt(form)), "y")
        assert learn(content, "y", task="regression").targets[0] // 60 == SECONDS[0] % 86_400 // 60


@pytest.mark.filterwarnings("ignore::uqflow.core.errors.DataWarning")
@pytest.mark.parametrize("kind", ["timedelta64[us]", str])
def test_estimators_and_audits_count_in_seconds(kind):
    x = pd.DataFrame({"wait": pd.to_timedelta(SECONDS, unit="s")})
    y = pd.to_timedelta(2 * SECONDS + RNG.integers(60, size=40), unit="s").astype(kind)
    model = uqflow.UQRegressor("linear").fit(x, y)
    assert model.predict(x.astype(str)) == pytest.approx(2 * SECONDS, abs=1000)
    assert model.score(x, y) > 0.99
    frame = pd.DataFrame({"y": y, "lower": 2 * x["wait"], "upper": 2 * SECONDS + 60})
    found = uqflow.evaluate_predictions(frame.astype({"lower": kind}), "y")
    assert (found["coverage"], found["size"]) == (1, 60)


def test_unused_columns_are_warned_of_and_the_advice_works(save):
    frame = pd.DataFrame(
        {"key": [f"k{n}x" for n in range(40)], "one": 1, "x": SECONDS, "y": SECONDS % 7}
    )
    path, asked = save(frame.to_csv(index=False)), Request(target="y")

    def warnings(**reading):
        found = read_labelled(path, asked, ReadOptions(**reading))[1]
        return [each for each in found.warnings if "not used" in each]

    key, one = warnings()
    assert ("'key' is not used" in key, "--categorical" in key) == (True, True)
    assert one == "Column 'one' is not used, because it is constant."
    assert warnings(categorical=["key"], ignore=["one"]) == []


def test_a_stored_time_of_day_is_still_one(load):
    column = Column(name="elapsed", kind="date", time_of_day=True)
    schema = Schema(target=None, task=None, classes=[], columns=[column])
    features = parse_features(load("elapsed,x\n00:50:28,1\n"), schema)
    assert features["elapsed"].tolist() == [pd.Timestamp("1970-01-01 00:50:28")]
