import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from bids_scanrescan.builtin.atlas import template
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_together
from bids_scanrescan.imaging.geometry import shrink
from bids_scanrescan.interfaces.builtin import Builtin
from bids_scanrescan.io.images import write_image
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Job, Member, Method
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.workflows.tools.builtin import TOOL


def test_the_thread_count_changes_no_digit(tmp_path):
    image = shrink(template(), 2)
    write_image(tmp_path / "sub-1_T1w.nii", image)
    member = Member(Scan(tmp_path, "sub-1_T1w.nii", "sub-1", "n/a", "n/a"), "", place(image))
    volumes = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            volumes.append(Builtin(members=(member,)).segment(tmp_path)[0].volumes)
    assert volumes[0] == volumes[1]


def test_images_without_a_brain_give_numbers_for_quality_control_to_reject():
    noise = np.random.default_rng(0).random((2, 20, 24, 16), dtype=np.float32)
    images = [Image(data, np.diag([2.0, 2, 2, 1])) for data in noise]
    found, _ = segment_together(images, [place(image) for image in images])
    assert np.isfinite([list(each.volumes.values()) for each in found]).all()


def test_a_scan_that_has_gone_fails_its_own_step_and_not_the_planning(tmp_path):
    scan = Scan(tmp_path, "sub-1_T1w.nii", "sub-1", "n/a", "n/a")
    job = Job(Method("builtin", "builtin", "cross"), (Member(scan, "", None),), "")
    workflow = TOOL.init_wf(jobs=[job], settings=None, name="builtin")
    with pytest.raises(ScanError, match="not a readable image"):
        workflow.get_node(job.key).interface.segment(tmp_path)


def test_the_runtime_s_telemetry_is_off_before_it_loads(tmp_path):
    """With it on, ONNX Runtime keeps an id and a queue of events in the home folder."""
    script = "from bids_scanrescan.builtin.labeller import *; load_network(WEIGHTS)"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    check = "; import os; assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    environment = inherited | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script + check], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
