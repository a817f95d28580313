"""Each person's CV on each scanner and between scanners, as travelling-heads studies give them."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only, sum_by
from bids_scanrescan.stats.numerics.rows import Rows, whole_numbers
from bids_scanrescan.stats.sample.cube import ALL, Sample


def _moments(label: Array, values: Array) -> tuple[Array, Array, Array]:
    """The count, mean and SD of the rows that share each label; labels are sorted, from 0."""
    size = label.max() + 1
    n = sum_by(label, ~np.isnan(values), size)
    mean = sum_by(label, values, size) / n
    return n, mean, np.sqrt(sum_by(label, (values - mean[label]) ** 2, size) / only(n > 1, n - 1))


def person_cvs(sample: Sample) -> pd.DataFrame:
    """Only of people who were scanned on two scanners or more."""
    scans = sample.scans[sample.scans.groupby("person")["scanner"].transform("nunique") > 1]
    if scans.empty:
        return pd.DataFrame()
    scans = scans.sort_values(["participant_id", "scanner", "column"])
    at = (scans["person"].to_numpy(), scans["column"].to_numpy())
    if scans["in_order"].all():  # otherwise a stated interval is only a bound
        scans = scans.assign(day=sample.days[at])
    by_scanner, by_person = (
        scans.groupby(x) for x in (["participant_id", "scanner"], "participant_id")
    )
    values = sample.values("excluded")[at]
    within = _moments(by_scanner.ngroup().to_numpy(), values)
    places = by_scanner.size().index.to_frame(index=False)
    between = _moments(pd.factorize(places["participant_id"])[0], within[1])
    everything = _moments(by_person.ngroup().to_numpy(), values)
    rows = Rows()
    for kind, grouped, (n, mean, sd) in (
        ("within", by_scanner, within),
        ("between", by_person, between),
        (ALL, by_person, everything),
    ):
        labels = grouped.size().index.to_frame(index=False)
        labels = labels.reindex(columns=places.columns, fill_value=ALL)
        days = (grouped["day"].max() - grouped["day"].min()).to_numpy()
        rows.add(
            {str(name): column.to_numpy(object) for name, column in labels.items()},
            {"variation": kind},
            sample.method_axis,
            sample.measure_axis,
            keep=n > 1,
            n_values=n,
            days_max=days[:, None, None],
            mean_value=mean,
            cv_pct=100 * sd / mean,
        )
    return whole_numbers(rows.frame())
