"""What the page leaves beside it: figures for a paper, and the methods text."""

import json
import re

import pandas as pd
import pytest

from bids_scanrescan.reports.group.citations import Cited, library
from tests.reports.group.studies import (
    analysed,
    group_page,
    papers_page,
    sensitivity_table,
    simulated_volumes,
)


def small(**design):
    return simulated_volumes(**{"runs": 1, "structures": ["hippocampus"], **design})


def test_figures_name_nobody_and_replace_only_their_forerunners(tmp_path):
    folder = tmp_path / "group" / "figures"
    group_page(tmp_path, small(structures=["caudate"]), days=7)
    assert (folder / "scan-rescan_caudate_short.svg").is_file()
    (folder / "my-edit.svg").write_text("mine")
    group_page(tmp_path, small(), days=7)
    captions = json.loads((folder / "captions.json").read_text())
    assert {path.name for path in folder.glob("*.svg")} == {*captions, "my-edit.svg"}
    assert not any("caudate" in name for name in captions)
    for name in captions:
        drawing = (folder / name).read_text()
        assert "sub-" not in drawing
        assert float(re.search(r'width="([\d.]+)mm"', drawing)[1]) <= 180


def test_moreys_iccs_are_shown_only_beside_rescans_close_in_time(tmp_path):
    close = papers_page(tmp_path, small(), days=7).read_text()
    assert "FIRST in Morey 2010" in close
    far = papers_page(tmp_path, small(), days=1200).read_text()
    assert "in Morey 2010" not in far
    assert "Morey: FSL FIRST" not in far[far.index("Table II") :]
    assert "3.3 years apart" in far
    assert "These data cannot measure the error." in (tmp_path / "group.html").read_text()


def test_a_blind_method_is_not_called_better(tmp_path):
    sensitivity = sensitivity_table({"steady": 10, "noisy": 98})
    page = group_page(tmp_path, small(people=30, groups=["g"]), days=7, sensitivity=sensitivity)
    text = page.read_text()
    assert "<b>Use the noisy method.</b>" in text
    assert "noisy is better" in text
    assert "98.0 <small>(88.2 to 108)</small>" in text
    assert (tmp_path / "group/figures/sensitivity_warp_4.svg").is_file()


@pytest.mark.parametrize(
    ("groups", "header"), [(["n/a"], "Everyone"), (["patient", "n/a"], "No group")]
)
def test_people_without_a_group_are_not_called_n_a(tmp_path, groups, header):
    text = papers_page(tmp_path, small(groups=groups), days=365).read_text()
    assert f">{header}</th>" in text
    assert ">n/a</th>" not in text
    assert f">{header}<" in (tmp_path / "group/figures/change-by-group_hippocampus.svg").read_text()


def test_the_methods_text_has_what_was_used_and_nothing_else(tmp_path):
    methods = pd.DataFrame(
        [("fs-long", "freesurfer", "7.4.1", "volumes=voxel count")],
        columns=["method", "tool", "version", "options"],
    )
    group_page(tmp_path, small(methods=["fs-long", "<b>first"]), days=7, methods=methods)
    text = (tmp_path / "logs/CITATION.md").read_text()
    assert "used FreeSurfer 7.4.1 (Fischl et al., 2002), through one unbiased" in text
    assert "fs-long (volumes=voxel count)" in text
    assert r"Volumes were read from existing results (\<b\>first)." in text
    assert not re.search("FSL|Nipype|Dice|mixed model|failed|Sensitivity", text)
    cited = set(re.findall(r"[(;] ?([A-Z]\w+)[^();\n]*, (\d{4})", text))
    entries = re.findall(r"@article\{(\w+),", (tmp_path / "logs/CITATION.bib").read_text())
    assert {f"{name.lower()}{year}" for name, year in cited} == set(entries)
    assert {"fischl2002", "reuter2012", "mcgraw1996"} <= set(entries)


@pytest.mark.parametrize("model", ["standard", "robust"])
def test_robust_synthseg_cites_its_own_paper(tmp_path, model):
    recipe = {"method": "synthseg", "tool": "synthseg", "version": "2", "options": f"model={model}"}
    group_page(tmp_path, small(methods=["synthseg"]), days=7, methods=pd.DataFrame([recipe]))
    cited = "10.1073/pnas.2216399120" in (tmp_path / "logs/CITATION.md").read_text()
    assert cited == (model == "robust")


def test_the_methods_text_counts_the_people_behind_the_error(tmp_path):
    volumes = small(people=12).query("session_id == 'ses-1' or participant_id <= 'sub-07'")
    group_page(tmp_path, volumes, days=7)
    text = (tmp_path / "logs/CITATION.md").read_text()
    assert "19 scans of 12 people" in text
    assert "Error was estimated in the 7 people" in text


def test_no_page_shows_a_date_even_as_a_visit_s_label(tmp_path):
    volumes = small(methods=["m"])
    person, visit = (volumes[name].str[-1].astype(int) for name in ("participant_id", "session_id"))
    day = (person + visit + 10).astype(str)  # one person's second day is the next one's first
    volumes = volumes.assign(session_id="ses-201903" + day, acq_time="2019-03-" + day)
    volumes.loc[(person == 3) & (visit == 2), "qc"] = "fail"
    page = group_page(tmp_path, volumes)
    text = page.read_text() + page.with_name("papers.html").read_text()
    assert re.search(r"<td>sub-03<.*<td>ses-\[visit 2\]", text)
    assert not re.search("2019-?03", text)


def test_the_chart_of_trial_lengths_passes_through_the_table_s_sizes():
    tables, _ = analysed(small(), days=7)
    keys = ["method", "true_change_sd_pct"]
    charted = tables["trial_lengths"].query("length_months == 12").set_index(keys)["n_enrol"]
    listed = tables["trial_scenarios"].query("headline").set_index(keys)["n_enrol"]
    assert charted.to_dict() == listed.to_dict()


def test_every_reference_is_valid_bibtex(tmp_path):
    Cited(keys=set(library())).write(tmp_path)
    entries = (tmp_path / "CITATION.bib").read_text().split("\n\n")
    assert len(entries) == len(library())
    for entry in entries:
        assert entry.isascii()
        assert entry.count("{") == entry.count("}")
        assert not re.search(r"(?<!\\)[&%#]", entry)
