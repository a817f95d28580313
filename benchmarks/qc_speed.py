"""CPU seconds of QC, measuring, overlaps and the page, for one person with two sets of labels.

    python -m benchmarks.qc_speed [SCANS ...]

The scans are a real pair and, beyond two, noisy copies of it. Placing the template and aligning
the scans belong to the built-in method and are timed apart. Exits 1 if a limit is passed.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import SimpleITK as sitk

from benchmarks.qc_cases import real_cases
from bids_scanrescan.derivatives.participant_overlaps import participant_overlaps
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.images import write_image
from bids_scanrescan.qc import screening
from bids_scanrescan.reports.participant.page import write_participant_page
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Job, Member, Method
from bids_scanrescan.study.participant_record import Content, ParticipantRecord, ScanRecord
from bids_scanrescan.study.records import FORMAT_VERSION, Recipe
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.study.segmentation import Segmentation
from bids_scanrescan.workflows.participant import storing

PAGE_LIMIT, TOTAL_LIMIT = 2.0, 5.0  # CPU seconds a scan
METHODS = (Method("a", "imported"), Method("b", "imported"))


def write_scans(root: Path, count: int) -> list[Scan]:
    cases, rng, scans = real_cases(), np.random.default_rng(0), []
    for visit in range(count):
        case = cases[f"sub-0101_ses-{visit % 2 + 1}"]
        source = f"sub-1/ses-{visit}/anat/sub-1_ses-{visit}_T1w.nii.gz"
        scans.append(Scan(root, source, "sub-1", f"ses-{visit}", "n/a"))
        data = case.image.data * (rng.normal(1, 0.02, case.image.data.shape) if visit > 1 else 1)
        write_image(scans[-1].path, Image(data.astype(np.int16), case.image.affine))
        write_image(root / f"{scans[-1].stem}.nii.gz", case.labels)
    return scans


def simpleitk_overlaps(paths: list[Path], pairs: list[tuple[int, int]]) -> None:
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    images = [sitk.ReadImage(path) for path in paths]
    for a, b in pairs:
        moved = sitk.Resample(
            images[b], images[a], sitk.AffineTransform(3), sitk.sitkNearestNeighbor
        )
        sitk.LabelOverlapMeasuresImageFilter().Execute(images[a], moved)


def seconds_for(root: Path, count: int) -> Counter:
    seconds, running = Counter(), []

    def timed(name, function):
        def run(*arguments):
            running.append(name)
            start = time.process_time()
            result = function(*arguments)
            spent = time.process_time() - start
            seconds[running.pop()] += spent
            if running:
                seconds[running[-1]] -= spent
            return result

        return run

    scans, derivatives = write_scans(root, count), Derivatives(root / "out")
    apart = {name: timed("(built-in)", getattr(screening, name)) for name in ("place", "align")}
    with mock.patch.multiple(screening, **apart):
        examined = [timed("examine", screening.examine)(scan) for scan in scans]
        comparison = timed("compare", screening.compare)(scans, examined)
    records, results = [], []
    for scan, seen in zip(scans, examined, strict=True):
        content, member = Content("", ""), Member(scan, "", seen.placement)
        records.append(
            ScanRecord(scan.source, scan.session_id, scan.run, content, examination=seen)
        )
        given = (member, Recipe("imported", ""), Segmentation(root / f"{scan.stem}.nii.gz"))
        store = timed("measure and store", storing.store_segmentation)
        results += [store(derivatives, Job(method, (member,), ""), *given) for method in METHODS]
    record = ParticipantRecord("sub-1", FORMAT_VERSION, "", True, records, comparison, results)
    timed("overlaps", participant_overlaps)(derivatives, record)
    timed("page", write_participant_page)(derivatives, root, record)
    if count <= 4:
        places = range(len(results))
        pairs = [(a, b) for b in places for a in range(b) if a % 2 == b % 2 or a // 2 == b // 2]
        paths = [derivatives.root / result.labels for result in results]
        timed("(overlaps in SimpleITK)", simpleitk_overlaps)(paths, pairs)
    print(f"{count} scans: a page of {derivatives.page('sub-1').stat().st_size / 1e6:.1f} MB")
    return seconds


def main() -> int:
    is_met = True
    for count in map(int, sys.argv[1:] or (2, 20)):
        with tempfile.TemporaryDirectory() as folder:
            seconds = seconds_for(Path(folder), count)
        seconds["total"] = sum(spent for name, spent in seconds.items() if name[0] != "(")
        for name, spent in seconds.items():
            print(f"  {name:24} {spent:6.2f} s, {spent / count:.2f} a scan")
        is_met &= seconds["page"] <= PAGE_LIMIT * count and seconds["total"] <= TOTAL_LIMIT * count
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
