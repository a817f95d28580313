"""An analysis of another kind of measure speaks of that kind alone, in its unit."""

import json
import re

import pandas as pd
import pytest

from bids_scanrescan.cli.toolbox import main
from tests.stats.studies import one, quick, study

VOLUME = re.compile(r".{0,40}(?:mm³|mm\^?3|µL|\b[Vv]olumes?\b(?!-|\.tsv)).{0,40}")


def rich_study():
    """It gives every section of the page: methods, runs, groups, scanners, failures, an outlier."""
    table = study(
        16,
        visits=3,
        runs=2,
        noise={"a": 1, "b": 2},
        measures=(("cuneus", "L"), ("cuneus", "R")),
        days=[0, 365, 730],
        groups=["control", "patient"],
        change=-2,
        change_sd=1,
    )
    table.loc[3, "qc"] = "fail"
    table.loc[30, "volume_mm3"] *= 1.3
    moved = (table["participant_id"] < "sub-07") & (table["session_id"] == "ses-3")
    return table.assign(scanner=moved.map({True: "B", False: "A"})).drop(index=[50])


@pytest.mark.parametrize(
    ("kind", "column", "code", "unit"),
    [("thickness", "thickness_mm", "mm", "mm"), ("other", "value", "value", "the input's unit")],
)
def test_no_output_speaks_of_volumes(tmp_path, capsys, kind, column, code, unit):
    table, out = rich_study(), tmp_path / "out"
    table[column] = table.pop("volume_mm3") / 2000
    table.to_csv(tmp_path / "t.csv", index=False)
    words = ["stats", str(tmp_path / "t.csv"), "-o", str(out)]
    assert main([*words, "--measure", kind, "--resamples", "200"]) == 0
    pages = [out / "group.html", out / "papers.html"]
    page = "".join(path.read_text() for path in pages)
    assert main([*words, "--reports-only"]) == 0
    assert "".join(path.read_text() for path in pages) == page
    assert main(["plan", str(out), "--slowing", "25", "--group", "patient"]) == 0
    shown = re.sub(
        r'(?s)<ul class="references">.*?</ul>|<(script|style).*?</\1>|<[^>]*>', " ", page
    )
    assert VOLUME.findall(shown + capsys.readouterr().out.replace(str(tmp_path), "")) == []
    for path in (out / "group").glob("*.json"):
        if path.name != "analysis.json":
            texts = json.loads(path.read_text())
            if path.name == "volumes.json":
                assert texts.pop("volume_mm3")["Units"] == unit
            assert VOLUME.findall(json.dumps(texts, ensure_ascii=False)) == [], path.name

    def stored(name):
        return pd.read_csv(out / f"group/{name}.tsv", sep="\t")

    for name in (column, "volume_mm3"):
        assert stored("volumes")[name].tolist() == pytest.approx(table[column].tolist())
    assert json.loads((out / "group/summary.json").read_text())[f"sdc_{code}_low"]["Units"] == unit
    both = one(stored("summary_both_sides"), method="a", headline=True)
    assert both[f"mean_{code}"] == pytest.approx(table[column].mean(), rel=0.02)


@pytest.mark.parametrize("others", [(), (("fa", "L"),)])
def test_values_that_reach_zero_have_an_error_in_their_own_unit(tmp_path, capsys, others):
    table, out = study(20, days=[0, 7], measures=(("z", "L"), *others)), tmp_path / "out"
    signed = table["structure"] == "z"
    table["value"] = table.pop("volume_mm3") / 400 - 10 * signed
    table.to_csv(tmp_path / "t.csv", index=False)
    assert main(["stats", str(tmp_path / "t.csv"), "-o", str(out), "--measure", "other"]) == 0
    summary = pd.read_csv(out / "group/summary.tsv", sep="\t")
    row, people = one(summary, structure="z"), table[signed].groupby("participant_id")["value"]
    error = people.var().mean() ** 0.5
    assert row["mean_value"] == pytest.approx(people.mean().mean())
    assert row["sdc_value"] == pytest.approx(1.96 * 2**0.5 * error, rel=1e-4)
    assert row["icc_a1"] == pytest.approx(1 - error**2 / table["value"][signed].var(), abs=1e-3)
    assert summary.filter(like="pct").count(axis=1).astype(bool).sum() == len(others)
    assert f"change above {row['sdc_value']:.2f}" in (out / "group.html").read_text()
    assert main(["plan", str(out), "--structure", "z", "--change", "1"]) == 2
    assert "reach zero" in capsys.readouterr().err


def test_a_zero_far_below_the_other_values_is_missing():
    table = study(20, days=[0, 7])
    table.loc[0, "volume_mm3"] = 0
    row = one(quick(table, measure="other").tables["summary"], hemisphere="L")
    assert (row["n"], round(row["wcv_pct"])) == (19, 1)
