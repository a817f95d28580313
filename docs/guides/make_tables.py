"""Write the guides' example tables into the current folder. Every value is simulated."""

import numpy as np
import pandas as pd


def visits(name, people, months, seed, rate=0.0, rate_sd=0.0, error=0.9):
    """A row for each visit. Rates are in percent a year, and the error of a scan is in percent."""
    rng = np.random.default_rng(seed)
    person, visit = np.indices((people, len(months))).reshape(2, -1)
    month = np.array(months)[visit]
    size, own_rate = rng.normal(0, 10, people), rng.normal(rate, rate_sd, people)
    table = pd.DataFrame({"ID": [f"{name}{n + 1:03}" for n in person], "Month": month})
    for side in ("Left", "Right"):
        percent = size[person] + own_rate[person] * month / 12 + rng.normal(0, error, len(month))
        table[f"{side}-Hippocampus"] = 3600 * np.exp(percent / 100)
    return table


def changed(table, percent):
    sides = table.filter(like="Hippocampus")
    return table.assign(**sides.mul(np.exp(percent / 100), axis=0))


def pilot():
    controls = visits("C", 40, (0, 12, 24), 1, rate=-1, rate_sd=0.7).assign(Group="control")
    patients = visits("P", 50, (0, 12, 24), 2, rate=-4, rate_sd=1.6).assign(Group="AD")
    return pd.concat([controls, patients])


def trial():
    """The drug slows the loss by 1% a year. Its arm is older, and site D drifts."""
    table, rng = visits("T", 200, (0, 12, 24), 3, rate=-4, rate_sd=1.0), np.random.default_rng(4)
    person = pd.factorize(table["ID"])[0]
    treated, site = person % 2, person // 2 % 5
    age = np.round(rng.normal(70, 6, 200)[person] + 4 * treated)
    table = changed(table, (treated - 0.1 * (age - 72) - 1.5 * (site == 3)) * table["Month"] / 12)
    return table.assign(
        Arm=np.array(["placebo", "drug"])[treated],
        Age=age,
        Sex=rng.choice(["F", "M"], 200)[person],
        Site=np.array(list("ABCDE"))[site],
    )


def two_visits(name, people, seed):
    table = visits(name, people, (0, 1), seed)
    later = table.pop("Month")
    return table.assign(Visit=1 + later, Date=np.array(["2024-03-04", "2024-03-11"])[later])


def two_scanners():
    """The new scanner reads 2% higher."""
    table = two_visits("S", 20, 10)
    new = table["Visit"] == 2
    return changed(table, 2 * new).assign(Scanner=np.where(new, "Prisma", "Trio"))


TABLES = {
    "pilot": pilot(),
    "trial": trial(),
    "rescans": two_visits("R", 25, 5),
    "two_scanners": two_scanners(),
    "patient": visits("X", 1, (0, 12, 24, 36), 7, rate=-3.5),
}
for name, table in TABLES.items():
    table.round(1).to_csv(f"{name}.csv", index=False)
pd.DataFrame(
    [
        ("R007", 2, "hippocampus", "L", "fail", "takes in the temporal horn"),
        ("R012", 1, "", "", "fail", "motion"),
    ],
    columns=["participant_id", "session_id", "structure", "hemisphere", "rating", "reason"],
).to_csv("ratings.csv", index=False)
