"""The page holds up whatever the design, and says the same when redrawn from its files."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from bids_scanrescan.io.tsv import read_table, write_table
from bids_scanrescan.reports.group.page import write_group_page
from tests.reports.group.studies import (
    HOSTILE,
    analysed,
    group_page,
    sensitivity_table,
    simulated_volumes,
)


def two_scanners(volumes):
    moved = (volumes["session_id"] == "ses-2") & (volumes["participant_id"] > "sub-04")
    return volumes.assign(scanner=np.where(moved, "new", "old"))


def with_images(volumes):
    first = volumes.query("session_id == 'ses-1' and run == '1'")
    pair = {"session_id_a": "ses-1", "run_a": "1", "session_id_b": "ses-1", "run_b": "2"}
    overlaps = first[["participant_id", "structure", "hemisphere"]].assign(
        method_a=first["method"],
        method_b=first["method"],
        dice_pct=first["volume_mm3"] / 60,
        **pair,
    )
    scans = volumes.drop_duplicates(["participant_id", "session_id", "run"])
    scans = scans.assign(scanner=None, snr=scans["volume_mm3"].where(scans["run"] == "1") / 100)
    surfaces = volumes["volume_mm3"] ** (2 / 3) * 6
    return volumes.assign(surface_mm2=surfaces), {"overlaps": overlaps, "scans": scans}


def two_versions(volumes):
    old = volumes["participant_id"] > "sub-04"
    return volumes.assign(tool="freesurfer", tool_version=np.where(old, "6.0", "7.4.1"))


study = simulated_volumes
DESIGNS = {
    "one scan": lambda: (study(1, 1, 1, ["only"]), {}),
    "one person, two scans": lambda: (study(1, 2, 1), {}),
    "nobody rescanned": lambda: (study(5, 1, 1), {}),
    "no dates": lambda: (study(runs=1), {}),
    "no groups": lambda: (study(runs=1).drop(columns="group"), {}),
    "some without a group": lambda: (study(groups=("a", "n/a"), runs=1), {}),
    "years apart": lambda: (study(runs=1), {"days": 1200}),
    "one visit": lambda: (study(visits=1), {}),
    "twenty scans": lambda: (study(4, 10, 2, structures=["brainstem"]), {"days": 30}),
    "many methods": lambda: (study(runs=1, methods=[f"m{at}" for at in range(9)]), {"days": 7}),
    "many groups": lambda: (study(40, methods=["m"], groups=[f"g{at}" for at in range(20)]), {}),
    "streams": lambda: (study(methods=["a-cross", "a-long", "b-long", "b-pair"]), {"days": 7}),
    "constant": lambda: (study().assign(volume_mm3=4000.0), {}),
    "all failed": lambda: (study(failing=1), {}),
    "one method invalid": lambda: (
        (v := study()).assign(qc=np.where(v["method"] == "noisy", "invalid", "pass")),
        {},
    ),
    "numbers for names": lambda: (
        study(methods=["6", "7.0"], groups=["1", "02"], failing=0.05),
        {},
    ),
    "scanners": lambda: (two_scanners(study()), {"days": 7}),
    "follow-up": lambda: (two_scanners(study(visits=4, groups=HOSTILE[1:3])), {"days": 200}),
    "everyone switched": lambda: ((v := study()).assign(scanner=v["session_id"]), {"days": 365}),
    "two versions": lambda: (two_versions(study()), {}),
    "demographics": lambda: (
        study(4),
        {
            "participants": pd.DataFrame(
                {
                    "participant_id": ["sub-01", "sub-02", "sub-03", "sub-04"],
                    "age": [60, 70, 65, 72],
                    "sex": list("FMMF"),
                }
            )
        },
    ),
    "sensitivity": lambda: (
        study(structures=["hippocampus"]),
        {"days": 7, "sensitivity": sensitivity_table({"steady": 10, "noisy": 98})},
    ),
    "hostile": lambda: (study(HOSTILE, 2, 2, HOSTILE[:2], HOSTILE[2:], HOSTILE[1:3], 0.05), {}),
}
NOT_A_NUMBER = re.compile(r"(?<![a-zA-Z-])(nan|NaN|inf|None|NA)(?![a-zA-Z-])|&lt;NA&gt;")


def check_page(page):
    """Returns the text of both pages."""
    texts = [x.read_text(encoding="utf-8") for x in (page, page.with_name("papers.html"))]
    content = "".join(text[text.index("<main>") : text.index("</main>")] for text in texts)
    assert not NOT_A_NUMBER.search(content)
    linked = set(re.findall(r'href="(group/figures/[^"]+)"', content))
    saved = list(page.parent.glob("group/figures/*.svg"))
    assert linked == {path.relative_to(page.parent).as_posix() for path in saved}
    assert content.count("<figure") == len(saved)
    for path in saved:
        ElementTree.parse(path)
    return "".join(texts)


REDRAWN = (
    "one scan",
    "follow-up",
    "some without a group",
    "numbers for names",
    "demographics",
    "hostile",
)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name not in REDRAWN])
def test_the_page_is_whole(design, tmp_path):
    volumes, given = DESIGNS[design]()
    check_page(group_page(tmp_path, volumes, **given))


@pytest.mark.parametrize("design", REDRAWN)
def test_the_page_is_whole_and_the_same_when_redrawn(design, tmp_path):
    volumes, given = DESIGNS[design]()
    tables, notes = analysed(volumes, **given)
    drawn = check_page(write_group_page(tmp_path, tables, notes=notes))
    stored = {}
    for name, table in tables.items():
        write_table(table, tmp_path / f"{name}.tsv")
        stored[name] = read_table(tmp_path / f"{name}.tsv")
    redrawn = check_page(write_group_page(tmp_path, stored, notes=notes))
    assert redrawn.splitlines() == drawn.splitlines()


def test_images_add_overlap_and_quality(tmp_path):
    volumes, given = with_images(study(structures=["caudate", "hippocampus", "putamen"]))
    text = check_page(group_page(tmp_path, volumes, **given))
    assert {"dice", "image-quality"} <= {path.stem for path in tmp_path.glob("group/figures/*")}
    assert f'sub-01: ses-1 run-1, {volumes["volume_mm3"][0] / 100:.1f}"' in text


def test_a_hundred_structures_are_all_answered_and_drawn(tmp_path):
    names = [f"region_{at}" for at in range(100)]
    volumes = study(4, 1, 2, methods=["only"], structures=names)
    text = check_page(group_page(tmp_path, volumes))
    assert len(set(re.findall(r"<h2>Region \d+</h2>", text))) == 100
    assert len(list(tmp_path.glob("group/figures/scan-rescan_*"))) == 100
    forests = "".join(path.read_text() for path in tmp_path.glob("group/figures/icc-forest_*"))
    assert all(f">Right region {at}<" in forests for at in range(100))


@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])  # shrinking is too slow
@example(people=7, visits=2, runs=2, kept=0.3, days=400, seed=948)
@given(
    people=st.integers(1, 6),
    visits=st.integers(1, 3),
    runs=st.integers(1, 3),
    kept=st.sampled_from([0.3, 0.6, 0.9]),
    days=st.sampled_from([None, 0, 7, 400]),
    seed=st.integers(0, 1000),
)
def test_any_rows_may_be_missing(people, visits, runs, kept, days, seed, tmp_path_factory):
    volumes = study(people, visits, runs, failing=0.15, seed=seed)
    volumes = volumes.sample(frac=kept, random_state=seed)
    check_page(group_page(tmp_path_factory.mktemp("page"), volumes, days=days))
