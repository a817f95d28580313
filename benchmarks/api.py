"""CPU seconds of the Python API, on studies that are small, or large in one way each.

    python -m benchmarks.api [STUDY ...]

benchmarks/stats_speed.py times the single analyses of the two papers.
"""

import argparse
import time

from threadpoolctl import threadpool_limits

from bids_scanrescan import stats
from tests.stats.studies import study

FOLLOW_UP = {"visits": 4, "days": [0, 182, 365, 730], "change": -1, "change_sd": 0.5}
STUDIES = {
    "small": {"people": 30},
    "people": {"people": 20_000},
    "regions": {"measures": [(f"region_{at}", side) for at in range(250) for side in "LR"]},
    "methods": {"noise": {f"tool{at}": 1 + at / 10 for at in range(12)}},
    "visits": {
        "people": 10,
        "visits": 100,
        "days": range(0, 1400, 14),
        "change": 0,
        "change_sd": 0.01,
    },
    "groups": {"people": 600, "groups": [f"group{at}" for at in range(30)]},
}


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    print(f"  {function.__name__} {time.process_time() - start:.2f}", end="", flush=True)
    return result


def measure(design):
    volumes = study(**{"people": 100, "groups": ["control", "patient"]} | FOLLOW_UP | design)
    volumes["scanner"] = volumes["participant_id"].str[-1].map(lambda digit: "AB"[int(digit) % 2])
    tables = timed(stats.analyse, volumes).tables
    timed(stats.estimates_of, tables)
    timed(stats.rates_of_change, volumes)
    timed(stats.correct_for_scanners, volumes)
    timed(stats.plan_trial, tables, stats.Trial(slowing_pct=25, months=(0, 12, 24)))
    timed(stats.assess, tables, volumes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}")
    with threadpool_limits(1):
        for name in parser.parse_args().studies or STUDIES:
            print(f"{name}:", end="")
            measure(STUDIES[name])
            print()


if __name__ == "__main__":
    main()
