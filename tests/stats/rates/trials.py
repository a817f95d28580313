"""Simulated studies of several visits, on the log scale of the model."""

import numpy as np
import pandas as pd


def follow_up(
    people=40,
    months=(0, 6, 12, 18, 24),
    rate=-3.0,
    slope_sd=1.5,
    error=1.0,
    start_sd=10.0,
    visit_sd=0.0,
    runs=1,
    jitter_days=10,
    dropout=0.0,
    switch=None,
    shift=3.0,
    new_error=None,
    switch_sd=0.0,
    group=None,
    structures=1,
    seed=0,
    tails=None,
    curve=0.0,
):
    """`switch` is each person's first visit on the new scanner, from 0. Every structure is an
    independent copy of the study. With `tails`, errors and rates have a t distribution.
    """
    rng = np.random.default_rng(seed)

    def noise(size):
        if tails is None:
            return rng.normal(size=size)
        return rng.standard_t(tails, size) * np.sqrt(1 - 2 / tails)

    person, visit, run, k = np.indices((people, len(months), runs, structures)).reshape(4, -1)
    planned = np.array(months) * 365.25 / 12
    days = np.round(planned + jitter_days * (planned > 0) * rng.normal(size=(people, len(months))))
    start, slope, step = noise((3, people, structures))[:, person, k]
    new = visit >= np.resize(len(months) if switch is None else switch, people)[person]
    y = start_sd * start + (rate + slope_sd * slope) * days[person, visit] / 365.25
    y += curve * (days[person, visit] / 365.25) ** 2
    y += visit_sd * rng.normal(size=(people, len(months), structures))[person, visit, k]
    y += np.where(new, new_error or error, error) * noise(len(y))
    y += new * (shift + switch_sd * step)
    table = pd.DataFrame(
        {
            "participant_id": np.array([f"sub-{group or ''}{n}" for n in range(people)])[person],
            "session_id": np.array([f"ses-{n + 1}" for n in range(len(months))])[visit],
            "run": (run + 1).astype(str),
            "group": group or "n/a",
            "days_from_baseline": days[person, visit],
            "scanner": np.where(new, "new", "old"),
            "structure": np.array(["hippocampus", *(f"s{n}" for n in range(1, structures))])[k],
            "hemisphere": "L",
            "volume_mm3": 4000 * np.exp(y / 100),
        }
    )
    stays = rng.random(people)[person] < (1 - dropout) ** (np.array(months)[visit] / 12)
    return table[stays].reset_index(drop=True)
