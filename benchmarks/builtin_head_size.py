"""The intracranial volume beside published figures: python -m benchmarks.builtin_head_size"""

from pathlib import Path

from bids_scanrescan.builtin.head_size import intracranial
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.io.images import read_scan

DATA = Path("../shared/data")
# The eTIV that each dataset publishes, in mL.
PUBLISHED = {
    "oasis-ageing/sub-0001/anat/sub-0001_T1w.nii.gz": 1344,
    "oasis-ageing/sub-0002/anat/sub-0002_T1w.nii.gz": 1147,
    "oasis-ageing/sub-0003/anat/sub-0003_T1w.nii.gz": 1454,
    "heads/aomic-freesurfer/sub-0001/mri/orig.mgz": 1561,
}


def millilitres(name):
    image = read_scan(DATA / name)
    return intracranial(image, place(image)).volume_mm3 / 1000


if __name__ == "__main__":
    for name, etiv in PUBLISHED.items():
        print(f"{name}: {millilitres(name) / etiv - 1:+.1%} of eTIV")
    first, second = (millilitres(f"heads/two-scanners_scanner{n}_T1w.nii.gz") for n in (1, 2))
    print(f"One head on two scanners: {second / first - 1:+.1%}")
