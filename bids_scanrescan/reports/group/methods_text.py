"""The methods paragraphs, made from the tools, versions and analyses that were really used."""

from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from bids_scanrescan import __version__
from bids_scanrescan.derivatives import ledger
from bids_scanrescan.reports.group.answers.findings import Findings, cautions, having
from bids_scanrescan.reports.group.answers.one_person import has_published_rates, own_rate
from bids_scanrescan.reports.group.answers.pooling import compared_versions, linked_scanners
from bids_scanrescan.reports.group.answers.rates import covariates, followed_up
from bids_scanrescan.reports.group.answers.trial import quoted
from bids_scanrescan.reports.group.citations import Cited
from bids_scanrescan.reports.group.results import Results, distinct, rows
from bids_scanrescan.reports.wording import (
    Row,
    absent,
    counted,
    listed,
    number,
    people,
    time_between,
    words,
)
from bids_scanrescan.study.methods import method_title, split_stream
from bids_scanrescan.study.results.reasons import Reason, reasons_in
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.tools import (
    ATLAS,
    BUILTIN,
    IMPORTED,
    LABELLER_OPTION,
    SYNTHSEG,
    TOOLS,
    default_labeller,
    tool_row,
)

TEMPLATES = {
    "long": "through one unbiased template of each person's scans",
    "pair": "through one template for each run, across visits",
}
_ROBUST_SYNTHSEG = "model=robust"
_SCANS_COMPARED: dict[str, str] = {
    Span.SHORT: "whose visits were {time}",
    Span.TREND: "with three or more visits, as the scatter about each person's own line",
    Span.SAME_VISIT: "with two or more scans in one visit",
    Span.UNKNOWN: "with two or more undated visits, so it includes any true change",
}
_TO_THE_POWER = ", raised to the within-group slope of log volume on log head size"


def of_answers(results: Results) -> Cited:
    cited = Cited()
    for sentences in (_volumes, _errors, _rates, _decisions):
        if paragraph := " ".join(sentences(results, cited)):
            cited.paragraphs.append(paragraph)
    return cited


def of_papers(results: Results) -> Cited:
    cited = Cited()
    if paragraph := " ".join(_papers(results, cited)):
        cited.paragraphs.append(paragraph)
    return cited


def _recipes(results: Results) -> list[Row]:
    """Each method's tool, version and options, as far as they were recorded."""
    stated = results.table("methods")
    volumes = results.tables["volumes"]
    if len(unstated := set(distinct(volumes, "method")) - set(distinct(stated, "method"))):
        known = volumes[[name for name in ("method", "tool", "tool_version") if name in volumes]]
        known = known.drop_duplicates().rename(columns={"tool_version": "version"})
        stated = pd.concat([stated, known[known["method"].isin(unstated)]])
    stated = stated.reindex(columns=["method", "tool", "version", "options"])
    return rows(stated.astype(object).map(words).drop_duplicates())


def _volumes(results: Results, cited: Cited) -> Iterator[str]:
    design, measures = results.design, results.measure.plural
    libraries = listed(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "pandas"))
    yield (
        f"{measures.capitalize()} from {counted(design['n_scans'], 'scan')} of "
        f"{people(design['n_people'])} were analysed with bids_scanrescan {__version__}, "
        f"using {libraries}."
    )
    recipes = _recipes(results)
    described: set[tuple[str, str]] = set()
    for recipe in (recipe for recipe in recipes if recipe["tool"] in TOOLS):
        release = (recipe["tool"], recipe["version"])
        yield _method(recipe, cited, is_described=release in described)
        described.add(release)
    others = [recipe for recipe in recipes if recipe["tool"] not in TOOLS]
    for imported, source in (
        (True, "measured in imported labels"),
        (False, "read from existing results"),
    ):
        if names := [row["method"] for row in others if (row["tool"] == IMPORTED) == imported]:
            titles = listed(map(method_title, dict.fromkeys(names)))
            yield f"{measures.capitalize()} were {source} ({titles})."
    if how := words(design.get("head_size_adjustment")):
        yield (
            "Each volume was multiplied by the mean head size over that of its scan"
            + (_TO_THE_POWER if how == "residual" else "")
            + "."
        )
    if "template_fit" in results.table("scans"):
        yield (
            f"Scans were processed with Nipype {cited.cite('gorgolewski2011')}, and checked "
            "automatically for duplicates, mixed-up people, poor alignment and implausible labels."
        )
    if len(results.table("ratings_applied", status="applied")):
        yield "Visual ratings overrode the automatic verdict where they were given."
    if len(left_out := results.table("left_out")):
        yield f"We could not use {listed(ledger.counted(left_out))}."
    if results.has_failures:
        yield f"We excluded the {measures} that failed quality control ({len(results.failed):,})."


def _method(recipe: Row, cited: Cited, is_described: bool) -> str:
    method, tool = recipe["method"], recipe["tool"]
    release, options = recipe["version"], recipe["options"]
    row = tool_row(tool, release)
    name = row.described or row.title
    if row.described and is_described:
        name = "the same network"
    if release and tool != BUILTIN:
        name += f" {release}"
    details = [f"version {release}" if release and tool == BUILTIN else "", options]
    label = f"{method} ({'; '.join(filter(None, details))})" if any(details) else method
    text = f"The method {label} used {name} "
    if _is_recon_all_with_synthseg(recipe):
        text += f"{cited.cite('fischl2012')}, whose labels come by default from SynthSeg "
        text += cited.cite(*TOOLS["synthseg"].papers.split())
    elif _ROBUST_SYNTHSEG in options:
        text += cited.cite(*row.papers.split(), "billot2023b")
    else:
        text += cited.cite(*row.papers.split())
    if stream := TEMPLATES.get(split_stream(method)[1]):
        papers = row.template_papers.split()
        text += f", {stream}" + (f" {cited.cite(*papers)}" if papers else "")
    return f"{text}."


def _is_recon_all_with_synthseg(recipe: Row) -> bool:
    return (
        recipe["tool"] == "freesurfer"
        and default_labeller(recipe["version"]) == SYNTHSEG
        and f"{LABELLER_OPTION}={ATLAS}" not in recipe["options"]
    )


def _primary(results: Results) -> Findings:
    return Findings(results, results.featured[0])


def _people_in(rows: list[Row], column: str) -> str:
    """Of the method and side with the most, over all groups."""
    groups: dict[str, int] = {}
    for row in rows:
        groups[row["group"]] = max(groups.get(row["group"], 0), row[column])
    return people(sum(groups.values()))


def _errors(results: Results, cited: Cited) -> Iterator[str]:
    found, design, cite = _primary(results), results.design, cited.cite
    measured, span = having(found.headline, "wsd"), design["headline_span"]
    if not measured or span not in _SCANS_COMPARED:
        return
    compared = _SCANS_COMPARED[span].format(
        time=time_between(max(measured, key=lambda row: row["n"]))
    )
    yield f"Error was estimated in the {_people_in(measured, 'n')} {compared}."
    if len(results.table("shifts", span=span, taken_out=True)):
        yield "Each group's mean shift between visits was removed from it."
    if having(measured, "icc_a1"):
        yield (
            f"The intraclass correlation was ICC(A,1) {cite('mcgraw1996', 'henderson1953')}, "
            f"graded by its 95% interval {cite('koo2016')}."
        )
    yield (
        "The smallest detectable change was 1.96 × √2 times the error of one scan. "
        "Its interval allowed for errors that are not normally distributed."
    )
    if has_published_rates(found) and not own_rate(found, found.methods[0]):
        yield f"That change was compared with published hippocampal loss {cite('barnes2009')}."
    if "verdicts" in results.tables:
        yield (
            "Methods were compared on the same scans by the ratio of these errors, with "
            f"{number(design['resamples'], 0)} bootstrap resamples (seed {design['seed']}). "
            "P values were adjusted for pairs of methods (Holm) and for structures (Benjamini "
            "and Hochberg)."
        )
    if losses := [f"{float(x):g}%" for x in distinct(results.table("sensitivity"), "loss_pct")]:
        yield f"Sensitivity was measured by shrinking structures by {listed(losses)} in one rescan."
    if shipped := distinct(results.table("shares", share_source="shipped"), "method"):
        titles = listed(map(method_title, shipped))
        yield f"The sensitivity of {titles} was taken from losses simulated in another study."


def _rates(results: Results, cited: Cited) -> Iterator[str]:
    found = _primary(results)
    slopes = having(found.rows(found.whole("slopes")), "rate_se")
    if not slopes:
        return
    model = "a linear mixed model of the logarithm, with a random intercept and slope"
    if all(Reason.TWO_VISITS in reasons_in(row["reason"]) for row in slopes):
        model = "the change in the logarithm between two visits"
    yield (
        f"Yearly rates were estimated from the {_people_in(slopes, 'n_followed')} "
        f"{followed_up(results)}, by {model}."
    )
    if names := covariates(results):
        yield f"Rates and their differences were adjusted for {names} at baseline."
    if any(row["n_switched"] for row in slopes):
        yield f"The model had a term for each {results.scanner_noun}."
    if cautions(found.rows(found.whole("slope_differences")), [Reason.SHARED_FOLLOW_UP]):
        yield "Groups were compared over the follow-up that they shared."
    if having(found.rows("scanner_effects"), "drift_p_holm"):
        yield f"Each {results.scanner_noun}'s rate was tested against the others' (Holm)."


def _decisions(results: Results, cited: Cited) -> Iterator[str]:
    found, design = _primary(results), results.design
    if design["n_families"]:
        yield f"The main intervals allowed for relatives, in {design['n_families']:,} families."
    if "scanner_corrected" in results.tables:
        yield (
            "Scanners' shifts were estimated as in longitudinal ComBat "
            f"{cited.cite('beer2020')}, without empirical Bayes."
        )
    if linked_scanners(found) or compared_versions(found):
        yield (
            "Pooling was allowed if the 90% interval of a shift lay within "
            f"{design['margin_pct']:g}% of zero."
        )
    if found.methods and (trial := quoted(found, found.methods[0])):
        basis = "the measured change and its spread"
        if not absent(trial["true_change_sd_pct"]):
            basis = "the error and an assumed spread of true change"
        yield f"Trials were sized from {basis} {cited.cite('ard2011', 'zhao2021')}."


def _papers(results: Results, cited: Cited) -> Iterator[str]:
    design, tables, cite = results.design, results.tables, cited.cite
    if "reliability" in tables:
        measures = [
            "ICCs for each comparison of scans",
            f"percent {results.measure.noun} differences",
        ]
        optional = {"overlap": "Dice overlaps", "sample_size": "curves of sample size"}
        measures += [name for table, name in optional.items() if table in tables]
        yield f"{listed(measures)} followed an earlier scan-rescan study {cite('morey2010')}."
    if "multivariate" in tables:
        yield (
            f"All structures together were summarised by I2C2 {cite('shou2013')} and by "
            f"discriminability {cite('bridgeford2021')}."
        )
    if "change_limits" in tables:
        yield (
            f"Change from visit {design['baseline_visit']} to visit {design['followup_visit']} was "
            f"measured once for each run. Limits of agreement {cite('bland1986')} were 1.96 times "
            "the root mean square difference between two such measurements."
        )
    if "change_agreement" in tables:
        yield (
            "They were also derived from linear mixed models fitted by restricted maximum "
            f"likelihood and chosen by AIC {cite('mulder2014')}."
        )
