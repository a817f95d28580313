"""How many seeded faults automatic QC catches, and how many good scans it rejects.

    python -m benchmarks.qc [--trials 40] [--seed 0] [--only faults identity good]

Exits 1 unless 95% of each kind of fault but `NO_TARGET` is caught and no good scan is rejected.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.qc_cases import Case, real_cases
from benchmarks.qc_faults import COPIES, EVERY, FAULTS, Seeded
from benchmarks.qc_hardships import HARDSHIPS, centre_of, direction, rigid
from bids_scanrescan.builtin.atlas import template, template_labels
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_alone
from bids_scanrescan.imaging.simulation import Brain, acquire, new_person, new_position
from bids_scanrescan.io.images import write_image
from bids_scanrescan.qc.measuring import measure_labels
from bids_scanrescan.qc.screening import compare, examine, examine_image, placement_problems
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.records import Placement, ScreeningComparison
from bids_scanrescan.study.scans import Scan

LEAST_CAUGHT = 0.95
# Shown as the checks' limit: such labels can fit as well as good ones do on a blurred scan.
NO_TARGET = "well_aligned_stranger"
# A kind, whether it is a fault, and what went wrong in this trial, if anything did.
Trial = tuple[str, bool, str]


def failures(image: Image, labels: Image | None, placement: Placement | None = None) -> dict:
    placement = placement or place(image)
    if placement_problems(placement):
        return dict.fromkeys(EVERY, "wrong alignment")
    labels = labels or segment_alone(image, placement).labels
    measures = measure_labels(image, labels, placement)
    return {measure.label: measure.qc_reason for measure in measures if measure.qc != "pass"}


class Filing:
    """Images filed under one participant."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = itertools.count()

    def add(self, image: Image, placement: Placement | None = None):
        """A known `placement` spares the search for the brain."""
        session = f"ses-{next(self.count)}"
        scan = Scan(self.folder, f"sub-1_{session}_T1w.nii", "sub-1", session, "n/a")
        write_image(scan.path, image)
        return scan, examine_image(image, placement) if placement else examine(scan)

    @staticmethod
    def compare(*filed) -> ScreeningComparison:
        return compare(*zip(*filed, strict=True))

    def rejected(self, *filed) -> list[bool]:
        rejected = self.compare(*filed).rejected
        return [scan.stem in rejected for scan, _ in filed]


def fault_trials(cases: list[Case], trials: int, rng, filing: Filing) -> Iterator[Trial]:
    labelled = [case for case in cases if case.labels_path]

    def stranger_s(labels: Image, shift_mm: float, degrees: float) -> Image:
        other = rng.choice([each for each in labelled if each.person != case.person]).labels
        shift = centre_of(labels) - centre_of(other) + shift_mm * direction(rng)
        moved = rigid(centre_of(other), degrees * direction(rng), shift)
        return Image(other.data, moved @ other.affine)

    def another_person_s_labels(image: Image, labels: Image, rng) -> Seeded:
        """5 to 20 mm from the scan's own, as two heads lie in one scanner."""
        return Seeded(image, stranger_s(labels, rng.uniform(5, 20), 5), EVERY)

    def well_aligned_stranger(image: Image, labels: Image, rng) -> Seeded:
        return Seeded(image, stranger_s(labels, 3, 5), EVERY)

    for fault in (*FAULTS, another_person_s_labels, well_aligned_stranger):
        for case in itertools.islice(itertools.cycle(rng.permutation(labelled)), trials):
            seeded = fault(case.image, case.labels, rng)
            placement = case.placement if seeded.image is case.image else None
            missed = set(seeded.must_fail) - set(failures(seeded.image, seeded.labels, placement))
            yield fault.__name__, True, f"{case.name} {sorted(missed)}" if missed else ""


def identity_trials(cases: list[Case], trials: int, rng, filing: Filing) -> Iterator[Trial]:
    filed = {case.name: filing.add(case.image) for case in cases}
    for copy, case in zip(itertools.cycle(COPIES), rng.choice(cases, trials), strict=False):
        again = filing.add(copy(case.image, rng))
        caught = filing.rejected(filed[case.name], again) == [False, True]
        again[0].path.unlink()
        yield "same_image_twice", True, "" if caught else f"{case.name} {copy.__name__}"
    pairs = list(itertools.combinations(cases, 2))
    rescans = [(a, b) for a, b in pairs if a.person == b.person]
    strangers = rng.permutation([(a, b) for a, b in pairs if a.person != b.person])
    similarity = []
    for a, b in strangers[: 2 * trials]:
        found = filing.compare(filed[a.name], filed[b.name])
        similarity += [each["rescan_similarity"] for each in found.measures.values()]
        yield "two_people", True, "" if len(found.rejected) == 2 else f"{a.name} {b.name}"
    print(f"Similarity of different people: {min(similarity):.2f} to {max(similarity):.2f}")
    for a, b in itertools.islice(itertools.cycle(rescans), trials):
        three = rng.permutation([a, b, rng.choice([c for c in cases if c.person != a.person])])
        rejected = filing.rejected(*(filed[case.name] for case in three))
        caught = rejected == [case.person != a.person for case in three]
        yield "odd_one_of_three", True, "" if caught else " ".join(case.name for case in three)


def good_trials(cases: list[Case], trials: int, rng, filing: Filing) -> Iterator[Trial]:
    similarity = []

    def outcome(name: str, image: Image, labels: Image | None, earlier=None, own=None) -> str:
        """With `earlier`, the scan must also be accepted as that one's rescan."""
        own = own or filing.add(image)
        faults = failures(image, labels, own[1].placement)
        if earlier:
            found = filing.compare(earlier, own)
            similarity.extend(each["rescan_similarity"] for each in found.measures.values())
            faults |= found.rejected
        return f"{name} {faults}" if faults else ""

    filed = {case.name: filing.add(case.image) for case in cases}
    first = {case.person: filed[case.name] for case in reversed(cases)}
    for case in cases:
        own = filed[case.name]
        earlier = None if first[case.person] is own else first[case.person]
        yield "real_builtin_labels", False, outcome(case.name, case.image, None, earlier, own)
        if case.labels_path:
            yield "real_given_labels", False, outcome(case.name, case.image, case.labels, None, own)
    # The last scan of each person, so that a real rescan is used where there is one.
    last = list({case.person: case for case in cases if case.ids}.values())
    for hardship in HARDSHIPS:
        for number, case in enumerate(rng.permutation(last)[: max(trials // 8, 2)]):
            image, labels = hardship(case.image, case.labels, rng)
            given = None if number % 2 else labels
            yield hardship.__name__, False, outcome(case.name, image, given, first[case.person])
    for voxel_mm, motion_mm in itertools.product((1.0, 2.0, 3.0), (0.0, 0.5, 1.0)):
        person = new_person(Brain(template(), template_labels()), voxel_mm, rng)
        settings = {"voxel_mm": voxel_mm, "noise_pct": 3.0, "motion_mm": motion_mm, "rng": rng}
        a, b = (acquire(person, new_position(person, 3, 3, 5, rng), None, **settings) for _ in "ab")
        name, earlier = f"{voxel_mm} mm, motion {motion_mm}", filing.add(a.image)
        if motion_mm < 1:  # more can carry the image 2 to 3 mm away from its true labels
            yield "simulated", False, outcome(name, a.image, a.labels, None, earlier)
        yield "simulated", False, outcome(f"{name}, builtin", b.image, None, earlier)
    print(f"Similarity of rescans: {min(similarity):.2f} to {max(similarity):.2f}")


PARTS = {"faults": fault_trials, "identity": identity_trials, "good": good_trials}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40, help="of each kind of fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    cases, is_met = list(real_cases().values()), True
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            rng = np.random.default_rng(args.seed)
            tally: dict[tuple[str, bool], list[str]] = {}
            for kind, is_fault, wrong in PARTS[part](cases, args.trials, rng, Filing(Path(folder))):
                tally.setdefault((kind, is_fault), []).append(wrong)
                if wrong:
                    print(f"{'Missed' if is_fault else 'Rejected'}: {kind}: {wrong}", flush=True)
        for (kind, is_fault), outcomes in tally.items():
            right = outcomes.count("")
            is_met &= kind == NO_TARGET or right >= (LEAST_CAUGHT if is_fault else 1) * len(
                outcomes
            )
            print(f"{kind:26} {right:3} of {len(outcomes):3} {'caught' if is_fault else 'kept'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
