import pandas as pd
import pytest

from bids_scanrescan.reports.group.methods_text import of_answers
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.stats import analyse
from bids_scanrescan.study.tools import RUNNABLE_TOOLS, TOOLS, ToolRow
from bids_scanrescan.workflows.tools.protocol import Tool
from bids_scanrescan.workflows.tools.registry import get_tool


@pytest.mark.parametrize("name", RUNNABLE_TOOLS)
def test_a_tool_that_runs_has_a_workflow(name):
    assert isinstance(get_tool(name), Tool)


@pytest.mark.parametrize(
    ("version", "options", "papers"),
    [
        ("7.4.1", "", {"fischl2002"}),
        ("8.0.0", "volumes=voxel count", {"fischl2012", "billot2023"}),
        ("8.1.0", "labels=atlas, volumes=voxel count", {"fischl2002"}),
        (None, None, {"fischl2002"}),
    ],
)
def test_freesurfer_is_credited_for_the_labels_that_it_gave(tmp_path, version, options, papers):
    volumes = pd.DataFrame({"method": ["fs-cross"], "volume_mm3": 7000}).assign(
        participant_id="sub-1", structure="thalamus", hemisphere="L"
    )
    methods = volumes[["method"]].assign(tool="freesurfer", version=version, options=options)
    tables = analyse(volumes).tables | {"volumes": volumes, "methods": methods}
    cited = of_answers(Results(tmp_path, tables))
    assert cited.keys & {"fischl2002", "fischl2012", "billot2023"} == papers


def test_a_row_is_enough_for_a_methods_text(tmp_path, monkeypatch):
    monkeypatch.setitem(TOOLS, "mytool", ToolRow("My Tool", "koo2016", ("long",), "bland1986"))
    volumes = pd.DataFrame({"tool": list(TOOLS), "method": [f"{name}-long" for name in TOOLS]})
    volumes = volumes.assign(
        participant_id="sub-1", structure="thalamus", hemisphere="L", volume_mm3=7000
    )
    cited = of_answers(Results(tmp_path, analyse(volumes).tables | {"volumes": volumes}))
    assert "mytool-long used My Tool (Koo and Li, 2016), through one" in cited.paragraphs[0]
    assert {"bland1986", "patenaude2011", "reuter2012"} <= cited.keys
