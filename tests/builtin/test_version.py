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
        4: (7610.30, 7624.65, 7629.32),
        10: (7462.13, 7491.00, 7460.01),
        11: (3640.99, 3648.03, 3620.72),
        12: (5354.03, 5353.23, 5338.20),
        13: (1577.60, 1559.11, 1571.66),
        16: (21547.33, 21517.60, 21588.30),
        17: (3997.26, 3986.57, 4002.31),
        18: (1591.64, 1607.75, 1586.29),
        26: (619.78, 620.95, 629.68),
        43: (7083.83, 7073.96, 7110.76),
        49: (7434.09, 7485.72, 7356.19),
        50: (3971.18, 3970.46, 4026.78),
        51: (5269.14, 5291.30, 5274.44),
        52: (1531.90, 1563.99, 1497.74),
        53: (3828.69, 3838.19, 3821.49),
        54: (1446.31, 1432.42, 1459.83),
        58: (622.88, 617.38, 635.30),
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
