"""The volumes that the built-in method's version number stands for.

If this fails, stored results no longer compare with new ones: raise `builtin.VERSION`, and pin the
new volumes under that number. Only a change to the simulator needs new volumes alone.
"""

import numpy as np
import pytest

from bids_scanrescan.builtin import VERSION
from bids_scanrescan.builtin.atlas import template, template_labels
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.streams import segment_alone, segment_together
from bids_scanrescan.imaging.simulation import Brain, acquire, new_person, new_position

# Other processors round differently, which moves a volume by far less than this.
TOLERANCE = 5e-4
# mm3 by label: the first scan alone, then both scans through their template.
PINNED = {
    3: {
        4: (7610.30, 7616.37, 7637.63),
        10: (7462.13, 7492.65, 7458.36),
        11: (3640.99, 3656.08, 3612.74),
        12: (5354.03, 5351.51, 5339.92),
        13: (1577.60, 1559.37, 1571.40),
        16: (21547.33, 21524.61, 21581.28),
        17: (3997.26, 3982.06, 4006.83),
        18: (1591.64, 1612.71, 1581.35),
        26: (619.78, 621.71, 628.93),
        43: (7083.83, 7083.18, 7101.45),
        49: (7434.09, 7500.44, 7341.60),
        50: (3971.18, 3962.78, 4034.52),
        51: (5269.14, 5281.80, 5284.06),
        52: (1531.90, 1552.01, 1509.44),
        53: (3828.69, 3831.98, 3827.68),
        54: (1446.31, 1430.23, 1462.04),
        58: (622.88, 618.06, 634.61),
    }
}


def simulated_volumes():
    rng = np.random.default_rng(0)
    person = new_person(Brain(template(), template_labels()), 2.0, rng)
    noise = {"voxel_mm": 2.0, "noise_pct": 2.0, "motion_mm": 0.0, "rng": rng}
    scans = [acquire(person, new_position(person, 3, 3, 5, rng), None, **noise).image for _ in "ab"]
    placements = [place(scan) for scan in scans]
    results = [segment_alone(scans[0], placements[0]), *segment_together(scans, placements)[0]]
    return {label: [each.volumes[label] for each in results] for label in results[0].volumes}


def test_the_volumes_are_those_of_this_version():
    expected = {label: pytest.approx(mm3, rel=TOLERANCE) for label, mm3 in PINNED[VERSION].items()}
    assert simulated_volumes() == expected
