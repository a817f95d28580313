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
    person, visit, run, k = np.indices((people, len(months), runs, structures)).reshape(4, -1)
    planned = np.array(months) * 365.25 / 12
    days = np.round(planned + jitter_days * (planned > 0) * rng.normal(size=(people, len(months))))
    start, slope, step = unit_noise(rng, (3, people, structures), tails)[:, person, k]
    new = visit >= np.resize(len(months) if switch is None else switch, people)[person]
    y = start_sd * start + (rate + slope_sd * slope) * days[person, visit] / 365.25
    y += curve * (days[person, visit] / 365.25) ** 2
    y += visit_sd * rng.normal(size=(people, len(months), structures))[person, visit, k]
    y += np.where(new, new_error or error, error) * unit_noise(rng, len(y), tails)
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


def sites(errors, people, **design):
    """A study of one site for each of `errors`, with `people` of its own."""
    studies = (
        follow_up(
            people, error=error, group=f"{n}x", **design | {"seed": [design.get("seed", 0), n]}
        )
        for n, error in enumerate(errors)
    )
    named = (x.assign(scanner=f"site{n}", group="n/a") for n, x in enumerate(studies))
    return pd.concat(named, ignore_index=True)


def two_arms(people=40, effect=1.0, seed=0, **design):
    """Older people and men decline faster, and the arm on the drug is older.

    It gives the volumes and the participants.
    """
    rng = np.random.default_rng([seed, 2])
    volumes = pd.concat(
        [
            follow_up(people, rate=rate, group=arm, seed=[seed, n], **design)
            for n, (arm, rate) in enumerate([("placebo", -3), ("drug", -3 + effect)])
        ],
        ignore_index=True,
    )
    facts = volumes[["participant_id", "group"]].drop_duplicates()
    facts["age"] = rng.normal(70, 7, len(facts)) + 4 * (facts["group"] == "drug")
    facts["sex"] = rng.choice(["F", "M"], len(facts))
    own = volumes[["participant_id"]].merge(facts)
    level = -0.8 * (own["age"] - 70) + 5 * (own["sex"] == "M")
    rate = -0.1 * (own["age"] - 70) - 0.5 * (own["sex"] == "M")
    volumes["volume_mm3"] *= np.exp((level + rate * volumes["days_from_baseline"] / 365.25) / 100)
    return volumes, facts


def heads(people, errors, shifts, structures=1, tails=None, seed=0):
    """Each person has one undated scan on each scanner: A, B and so on."""
    rng = np.random.default_rng(seed)
    person, scanner, k = np.indices((people, len(errors), structures)).reshape(3, -1)
    y = 10 * rng.normal(size=(people, structures))[person, k] + np.array(shifts)[scanner]
    y += np.array(errors)[scanner] * unit_noise(rng, len(y), tails)
    names = np.array(list("ABCDEFGH"))[scanner]
    return pd.DataFrame(
        {"participant_id": person, "session_id": names, "scanner": names}
        | {"structure": k, "hemisphere": "L", "volume_mm3": 4000 * np.exp(y / 100)}
    )


def unit_noise(rng, size, tails):
    if tails is None:
        return rng.normal(size=size)
    return rng.standard_t(tails, size) * np.sqrt(1 - 2 / tails)


def covered(table, name, truth):
    """The share of intervals that hold the truth. An absent upper limit is no limit."""
    return ((table[f"{name}_low"] < truth) & ~(table[f"{name}_high"] < truth)).mean()
