"""Ways to spare a run of the app the slow steps that a test is not about."""

import hashlib

import msgspec
import pytest

from bids_scanrescan.io.atomic import write_json


@pytest.fixture(scope="session")
def place_once(tmp_path_factory):
    """`place`, which remembers each image, in files so that the app's workers can too."""
    from bids_scanrescan.builtin.placement import place
    from bids_scanrescan.study.records import Placement

    folder = tmp_path_factory.mktemp("placements")

    def remembered(image):
        content = image.data.tobytes() + image.affine.tobytes() + str(image.data.shape).encode()
        path = folder / hashlib.sha256(content).hexdigest()
        if not path.exists():
            write_json(path, place(image))
        return msgspec.json.decode(path.read_bytes(), type=Placement)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bids_scanrescan.qc.screening.place", remembered)
        yield remembered


@pytest.fixture
def no_slices(monkeypatch):
    """Participants' pages are written without their pictures."""
    from bids_scanrescan.reports.participant import page, pictures

    def draw_no_scans(derivatives, dataset, record, scans):
        return pictures.draw_scans(derivatives, dataset, record, ())

    monkeypatch.setattr(page, "draw_scans", draw_no_scans)
