"""What holds for any volumes table."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from bids_scanrescan.io.columns import USERS_COLUMN, column_types, describe
from bids_scanrescan.stats import icc_table, plan_reliability_study
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import HIPPOCAMPI, ORACLE, oracle, oracle_analysis, quick, study

pytestmark = pytest.mark.filterwarnings("error")
MEASURES = [*HIPPOCAMPI, ("hippocampus", "n/a"), ("insula", "n/a")]


@pytest.fixture(scope="module")
def ragged():
    volumes = study(14, 2, 2, {"a": 1, "b": 2}, MEASURES, [0, 300], ["control", "p"], 1, -3, 2)
    volumes["volume_mm3"] *= 1.5  # well inside one of Morey's classes of volume
    volumes.loc[::23, "qc"] = "fail"
    volumes = volumes.sample(frac=0.95, random_state=0).sort_index()
    return volumes, quick(volumes).tables


def test_row_order_and_names_change_nothing(ragged):
    volumes, tables = ragged
    names = {f"sub-{n:02}": f"x{n * 5 % 17}" for n in range(1, 15)}
    changed = volumes.sample(frac=1, random_state=1).replace({"participant_id": names})
    for name, table in quick(changed).tables.items():
        expected = tables[name]
        if "participant_id" in table:
            expected, table = (
                x.sort_values(list(x), ignore_index=True)
                for x in (expected.replace({"participant_id": names}), table)
            )
        assert_frame_equal(table, expected, check_exact=True, obj=name)


def test_the_order_of_methods_changes_nothing(ragged):
    volumes, tables = ragged
    swapped = quick(volumes.replace({"method": {"a": "z"}})).tables
    for name in ("summary", "reliability", "change_agreement", "change_limits", "trial_size"):
        keys = [x for x in tables[name] if tables[name][x].dtype == "str"]
        found, expected = (
            x.sort_values(keys, ignore_index=True, kind="stable")
            for x in (swapped[name].replace({"method": {"z": "a"}}), tables[name])
        )
        assert_frame_equal(found, expected, rtol=1e-4, atol=1e-3, obj=name)
    assert list(swapped["verdicts"]["ratio_low"]) == pytest.approx(
        list(1 / tables["verdicts"]["ratio_high"]), nan_ok=True
    )


def test_units_change_only_what_has_units(ragged):
    volumes, tables = ragged
    scaled = quick(volumes.assign(volume_mm3=volumes["volume_mm3"] * 1.25)).tables
    for name, table in tables.items():
        in_ul = (
            (table["outcome"] == "ul").to_numpy()
            if "outcome" in table
            else np.zeros(len(table), bool)
        )
        for column in table.select_dtypes("number"):
            before, after = (
                x[column].to_numpy(float, na_value=np.nan) for x in (table, scaled[name])
            )
            factor = 1.25 if describe(name, column).get("Units") == "mm^3" else 1
            np.testing.assert_allclose(
                after[~in_ul], factor * before[~in_ul], 1e-5, 1e-6, err_msg=f"{name} {column}"
            )
            if column in ("loa", "sem", "median", "z", "p", "icc_change"):
                factor = 1.25 if column in ("loa", "sem", "median") else 1
                np.testing.assert_allclose(after[in_ul], factor * before[in_ul], 1e-5, 1e-6)


@settings(max_examples=20)
@given(
    st.integers(1, 7),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from([{"a": 1}, {"a-long": 1, "a-pair": 2}, {"a": 0, "b": 1}]),
    st.sampled_from([None, [0, 7, 400], [0, 400, 401], [0, 200, 400]]),
    st.sampled_from([1, 0.7, 0.3]),
    st.integers(0, 10**6),
)
def test_any_design_gives_tables(people, visits, runs, noise, days, share, seed):
    volumes = study(
        people,
        visits,
        runs,
        noise,
        MEASURES,
        days,
        [["control"], ["control", "p", "n/a"]][seed % 2],
        seed=seed,
    )
    rng = np.random.default_rng(seed)
    volumes["qc"] = rng.choice(["pass", "fail", "invalid"], len(volumes), p=[0.8, 0.1, 0.1])
    if seed % 3 == 0:
        volumes["scanner"] = rng.choice(["x", "y", "n/a"], len(volumes))
    volumes = volumes.sample(frac=share, random_state=rng)
    tables = quick(volumes).tables
    summary = tables["summary"]
    assert not summary.duplicated(["method", "structure", "hemisphere", "span", "group"]).any()
    assert (summary["icc_a1"].notna() | summary["reason"].str.contains("icc_|no_rescans")).all()
    for name, table in tables.items():
        numbers = table.select_dtypes("number").to_numpy(float, na_value=np.nan)
        assert not np.isinf(numbers).any(), name
        assert USERS_COLUMN not in [describe(name, column) for column in table], name
        assert not table.select_dtypes(exclude="number").isna().any(axis=None), name


def test_every_column_is_described(ragged):
    for tables in (ragged[1], *(oracle_analysis(x).tables for x in ("morey", "trial"))):
        undescribed = [(t, c) for t in tables for c in tables[t] if describe(t, c) == USERS_COLUMN]
        assert not undescribed
        types = {"O": "text", "b": "flag", "i": "number", "f": "number"}
        found = {(c, types[x.dtype.kind]) for table in tables.values() for c, x in table.items()}
        assert {(c, kind) for c, kind in found if column_types().get(c, "number") != kind} == set()


def test_a_table_as_pandas_reads_it_by_default_gives_the_same():
    def few(table):
        return table[table["structure"].isin(["brainstem", "caudate"])]

    loose = few(pd.read_csv(ORACLE / "morey_volumes.tsv", sep="\t"))
    assert_frame_equal(
        quick(loose).tables["summary"], quick(few(oracle("morey_volumes"))).tables["summary"]
    )


def test_optional_columns_may_be_absent_and_zero_is_missing():
    volumes = study().drop(columns=["run", "method", "qc"])
    volumes.loc[0, "volume_mm3"] = 0
    assert list(quick(volumes).tables["summary"]["n"]) == [11, 12]


def spoilt(column, value):
    volumes = study().astype(object)
    volumes.loc[2, column] = value
    return volumes


@pytest.mark.parametrize(
    ("volumes", "message"),
    [
        (spoilt("volume_mm3", -3), r"row 3 \(sub-01 ses-2 1 a hippocampus L\): .* negative: -3"),
        (spoilt("volume_mm3", "big"), "row 3 .* not a number: big"),
        (spoilt("volume_mm3", np.inf), "row 3 .* not a number: inf"),
        (spoilt("session_id", "ses-1"), "row 3 .* duplicate of row 1"),
        (spoilt("qc", "maybe"), "row 3 .* qc is 'maybe'"),
        (spoilt("hemisphere", "top"), "row 3 .* hemisphere is 'top'"),
        (spoilt("participant_id", ""), "row 3 .* participant_id is empty"),
        (spoilt("acq_time", "soon"), "row 3 .* 'soon' is not a date"),
        (study().drop(columns="structure"), "no column structure"),
        (study()[:0], "no rows"),
        (study(1, 501), "the limit is 500"),
    ],
)
def test_bad_tables_are_refused_by_name(volumes, message):
    with pytest.raises(UserError, match=message):
        quick(volumes)


@pytest.mark.parametrize("name", ["overlaps", "participants", "sensitivity"])
def test_a_further_table_without_its_columns_is_refused_by_name(name):
    with pytest.raises(UserError, match=f"the {name} table: it has no column"):
        quick(study(), **{name: pd.DataFrame({"id": ["sub-01"]})})


def test_single_analyses_say_what_they_lack():
    with pytest.raises(UserError, match="no column of measurements"):
        icc_table(pd.DataFrame({"participant_id": "a", "scan": [1, 2]}))
    with pytest.raises(UserError, match="no ICC of rescans"):
        plan_reliability_study({}, 0.1, "hippocampus")


def test_nipype_is_not_imported():
    code = "import sys, bids_scanrescan.stats; print('nipype' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_examples_in_the_docs_run(monkeypatch, capsys):
    monkeypatch.chdir(ORACLE.parents[1])
    page = Path("docs/python-api.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    printed = capsys.readouterr().out
    assert "more_repeatable" in printed
    assert "Enrolling 58 people in each arm" in printed
