"""From a volumes table to a `Sample`."""

from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.bootstrap import Bootstrap
from bids_scanrescan.stats.sample.cube import MethodName, Sample
from bids_scanrescan.stats.sample.groups import Facts
from bids_scanrescan.stats.sample.suspect_rows import objections_to
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.notes import Note
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.scan_order import label_scans, scan_days
from bids_scanrescan.study.table.validation import checked, label, labels, refuse, run_number

MAX_CELLS = 30_000_000
MAX_SCANS_EACH = 500
MAX_METHODS = 32  # every two are compared, so the work grows with the square


def arrange(
    volumes: pd.DataFrame,
    options: AnalysisOptions,
    participants: pd.DataFrame | None,
    notes: list[str],
) -> Sample:
    """Of the measures that have a percent change."""
    sample = arrange_all(volumes, options, participants, notes)
    if sample.origin.all():
        raise no_percentages("the volumes table")
    return without_signed(sample)


def no_percentages(about: str) -> UserError:
    remedy = "The summary of scanrescan stats has their detectable change in their own unit."
    return UserError(about, "its values reach zero, and so have no percent change", remedy)


def refuse_signed(summary: pd.DataFrame, about: str) -> None:
    if "wsd" in summary and summary["wsd"].notna().any() and summary["wcv_pct"].isna().all():
        raise no_percentages(about)


def without_signed(sample: Sample) -> Sample:
    return sample.of_measures(sample.origin == 0) if sample.origin.any() else sample


def arrange_all(
    volumes: pd.DataFrame,
    options: AnalysisOptions,
    participants: pd.DataFrame | None,
    notes: list[str],
) -> Sample:
    kind = Kind(options.measure)
    table = checked(volumes, kind)
    method, methods = _methods(table, notes)
    if len(methods) > MAX_METHODS:
        cause = (
            f"it has {len(methods)} methods ({some(methods, 3)}), and the limit is {MAX_METHODS}"
        )
        remedy = "Check that the method column names the tool, or analyse fewer at once."
        raise UserError("the volumes table", cause, remedy)
    measure, measures = _distinct(table, ["structure", "hemisphere"])
    scan, scans = _scans(table, participants, notes)
    if (most := scans["participant_id"].value_counts()).iloc[0] > MAX_SCANS_EACH:
        cause = f"it has {most.iloc[0]} scans, and the limit is {MAX_SCANS_EACH} a person"
        raise UserError(str(most.index[0]), cause, "Check that participant_id names the person.")
    scans, visit_order = label_scans(scans, options, notes)
    person, people = pd.factorize(scans["participant_id"].to_numpy())
    slots, column = np.unique(scans[["visit", "run_index"]], axis=0, return_inverse=True)
    shape = (len(people), len(slots), len(methods), len(measures))
    if np.prod(shape, dtype=float) > MAX_CELLS:
        sizes = "{} people x {} scans x {} methods x {} measures".format(*shape)
        cause = f"{sizes} is over the limit of {MAX_CELLS:,} volumes"
        raise UserError("the volumes table", cause, "Analyse fewer structures or methods at once.")
    cell = np.ravel_multi_index((person[scan], column[scan], method, measure), shape)
    _refuse_duplicates(table, cell)

    def spread(values: Array, absent: float | bool) -> Array:
        cube = np.full(shape, absent)
        cube.flat[cell] = values
        return cube

    given = table["value"].to_numpy()
    if zeros := int((given == 0).sum()):
        notes.append(Note.ZEROS.format(noun=kind.noun, n=zeros))
    cube = spread(only(given > 0, given), np.nan)
    where = (person[scan], column[scan], method, measure)
    objections = objections_to(table, cube, where, measures, kind, notes)
    qc = table["qc"].to_numpy(dtype=object)
    qc[objections.index] = objections["qc"]
    cube[spread(qc == "invalid", False)] = np.nan
    # Sorted across methods, so that their names do not matter either.
    order = np.lexsort(np.sort(cube, axis=2).reshape(len(people), -1).T)
    scans = scans.assign(person=np.argsort(order)[person], column=column)
    groups = _groups(scans, notes)
    scans["group"] = groups[scans["person"]]
    days, scanner = np.full(shape[:2], np.nan), np.zeros(shape[:2], int)
    days[scans["person"], column] = scan_days(scans, options)
    scanners, scanner[scans["person"], column] = np.unique(scans["scanner"], return_inverse=True)
    origin = table["origin"].groupby(measure).first().to_numpy()
    if signed := list(dict.fromkeys(measures["structure"][origin > 0])):
        notes.append(Note.SIGNED.format(names=some(signed, 4)))
    offered = np.zeros(shape[2:], bool)
    offered[method, measure] = True
    areas = table["surface_mm2"].to_numpy() if "surface_mm2" in table else np.zeros(1)
    facts = Facts(people[order], participants, volumes, column[scan])
    families, placed = facts.families(), (scans["person"].to_numpy()[scan], *where[1:])
    return Sample(
        options=options,
        bootstrap=Bootstrap(groups, families, options.resamples, options.seed),
        families=families,
        covariates=facts.covariates(options.covariates, groups, notes).to_numpy(float),
        people=people[order],
        groups=groups,
        visit=slots[:, 0],
        run=slots[:, 1],
        methods=methods,
        structure=measures["structure"].to_numpy(),
        hemisphere=measures["hemisphere"].to_numpy(),
        origin=origin,
        volumes=cube[order],
        failed=spread(qc == "fail", False)[order],
        invalid=spread(table["qc"].to_numpy() == "invalid", False)[order],
        surfaces=spread(only(areas > 0, areas), np.nan)[order] if (areas > 0).any() else None,
        offered=offered,
        scans=scans,
        days=days,
        scanner=scanner,
        scanners=scanners,
        visit_order=visit_order,
        objections=objections,
        cells=np.ravel_multi_index(placed, shape),
        vouched=((table["qc"] == "pass") & table["has_reason"]).to_numpy(),
    )


def _distinct(table: pd.DataFrame, columns: list[str]) -> tuple[Array, pd.DataFrame]:
    """The sorted distinct rows of some columns, as text, and which of them each row is."""
    grouped = table.groupby(columns)
    distinct = grouped.size().index.to_frame(index=False)
    return grouped.ngroup().to_numpy(), distinct.astype(object)


def _methods(table: pd.DataFrame, notes: list[str]) -> tuple[Array, tuple[MethodName, ...]]:
    """Two versions of a tool under one id become two methods: their difference is not error."""
    kind, kinds = _distinct(table, ["method", "tool_version", "tool"])
    kinds["measured"] = np.bincount(kind, table["value"].notna()) > 0
    names: list[MethodName] = []
    for method, own in kinds.groupby("method"):
        tool = next((name for name in own["tool"] if name != MISSING), "")
        versions = list(dict.fromkeys(own.loc[own["measured"], "tool_version"]))
        if len(set(versions) - {MISSING}) < 2:
            version = versions[0] if len(versions) == 1 and MISSING not in versions else ""
            names += [MethodName(str(method), tool, version)] * len(own)
            continue
        notes.append(Note.VERSIONS.format(method=method, versions=some(versions)))
        for version in own["tool_version"]:
            version = version if version in versions else versions[0]
            names.append(MethodName(str(method), tool, version.replace(MISSING, "unknown"), True))
    methods = tuple(natsorted(sorted(set(names), key=str), key=str))
    return np.array([methods.index(name) for name in names])[kind], methods


def _scans(
    table: pd.DataFrame, participants: pd.DataFrame | None, notes: list[str]
) -> tuple[Array, pd.DataFrame]:
    """A row for each scan, with the facts that any of its rows gives."""
    scan, scans = _distinct(table.assign(run=labels(table["run"], run_number)), SCAN_IDS)
    for clock in table.columns.intersection(["day", "days_from_baseline"]):
        scans[clock] = table[clock].groupby(scan).min()
    for name in ("group", "scanner", "site", "protocol"):
        known = table[name].cat.codes.where(table[name] != MISSING).groupby(scan).min()
        texts = np.append(table[name].cat.categories, MISSING)
        scans[name] = texts[known.fillna(-1).astype(int)]
    run = table["run"].cat
    scans["run_as_written"] = run.categories[run.codes.groupby(scan).min().to_numpy()]
    if participants is not None and {"participant_id", "group"} <= set(participants):
        ids, groups = (map(label, participants[name]) for name in ("participant_id", "group"))
        stated = scans["participant_id"].map(dict(zip(ids, groups, strict=True))).fillna(MISSING)
        scans["group"] = scans["group"].mask(scans["group"] == MISSING, stated)
    place = _filled(scans, _joined(scans["site"], scans["scanner"]))
    # A protocol is treated as a scanner is, wherever one scanner ran several.
    protocol = _filled(scans.assign(place=place), scans["protocol"], "place")
    several = protocol.mask(protocol == MISSING).groupby(place).transform("nunique") > 1
    return scan, scans.assign(scanner=_joined(place, protocol.where(several, MISSING)))


def _joined(first: "pd.Series[str]", second: "pd.Series[str]") -> "pd.Series[Any]":
    pairs = zip(first, second, strict=True)
    names = [" ".join(x for x in dict.fromkeys(pair) if x != MISSING) or MISSING for pair in pairs]
    return pd.Series(names, dtype=object)


def _filled(scans: pd.DataFrame, named: "pd.Series[str]", *within: str) -> "pd.Series[Any]":
    """A scan for which none is recorded has the person's only known one."""
    known = named.mask(named == MISSING)
    own = known.groupby([scans[name] for name in ("participant_id", *within)])
    only_known = own.transform("first").where(own.transform("nunique") == 1)
    return known.fillna(only_known).fillna(MISSING)


def _groups(scans: pd.DataFrame, notes: list[str]) -> Array:
    known = scans[scans["group"] != MISSING].sort_values("column").groupby("person")["group"]
    if moved := int((known.nunique() > 1).sum()):
        notes.append(Note.CHANGED_GROUP.format(n=moved))
    everyone = range(scans["person"].max() + 1)
    return known.first().reindex(everyone).fillna(MISSING).to_numpy(dtype=object)


def _refuse_duplicates(table: pd.DataFrame, cell: Array) -> None:
    repeated = pd.Series(cell).duplicated().to_numpy()
    if repeated.any():
        first = np.flatnonzero(cell == cell[repeated.argmax()])[0]
        remedy = "Remove one, or tell them apart by session_id, run, method or hemisphere."
        refuse(table, repeated, f"it is a duplicate of row {first + 1}", remedy)
