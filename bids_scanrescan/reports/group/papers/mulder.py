"""Reproducibility of change: Mulder's tables and figures."""

from collections.abc import Sequence

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.blocks import Block, Section, Text, present, under
from bids_scanrescan.reports.group.figures import change_plots as figures
from bids_scanrescan.reports.group.figures.close_ups import failed_examples
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    MEAN_AND_SD,
    METHOD,
    METHODS,
    NOTE,
    P_VALUES,
    PEOPLE,
    STRUCTURE,
    Cell,
    Column,
    Table,
    count,
    estimate,
    make_table,
    number,
    stored_table,
    text,
    unit,
    widened,
    within,
)
from bids_scanrescan.reports.group.papers import published
from bids_scanrescan.reports.group.results import Results, distinct
from bids_scanrescan.reports.wording import Row, absent, method_titles
from bids_scanrescan.study.spellings import spelled

MULDER = (
    "Mulder et al. (2014) asked how well a year's change of the hippocampus can be measured. They "
    "took 80 people who had two back-to-back scans at each of two visits. So they could measure "
    "each person's change twice, by hand, by FreeSurfer and by FSL FIRST."
)
MOST_GROUPS = 12
FAILED = text("failed", "Failures")
MODEL = text("model", "Model")
SELECTED = Column("Selected", lambda row: "yes" if row["selected"] else "")
TEMPLATE = Column("Template", lambda row: "shared" if row["shared_template"] else "")


def mulder(results: Results) -> Section:
    blocks = [
        *under(
            "Two measurements of one change",
            "Each run at baseline is joined to the same run at follow-up. Two such measurements "
            "of a change differ by less than the limit of agreement (LoA) 95% of the time. "
            "Back-to-back runs leave out day-to-day variation, so a trial's error will be larger. "
            "Mulder's Figs. 1, 6 and 7 and Table 3.",
            *_warnings(results),
            *figures.bland_altman(results),
            _limits(results),
            *_agreement_details(results),
            figures.pairing(results),
        ),
        *under(
            "Change by group",
            "Mulder's Fig. 5 and Tables 1 and 2.",
            *figures.change_by_group(results),
            *_by_group(results),
        ),
    ]
    if blocks and not absent(results.design["baseline_visit"]):
        ends = (results.design[f"{end}_visit"] for end in ("followup", "baseline"))
        order = wording.words(results.design["visit_order"])
        said = "Change is visit {} minus visit {}, so a loss is negative.".format(*ends)
        blocks.insert(0, Text(f"{said} --change-visits chooses others. Visit order: {order}."))
    if results.has_failures:
        blocks += under(
            "Failed segmentations",
            "Mulder's counts of failures, and Figs. 2 to 4.",
            *_failures(results),
            *failed_examples(results),
        )
    title = "Mulder 2014: reproducibility of change"
    return Section("change", "Mulder 2014", title, blocks)


def _failures(results: Results) -> list[Table | None]:
    counts = (
        *(count("n_volumes", "Results"), count("failed_volumes", "Results failed")),
        estimate("failure_pct", "Failed, %", 1),
        count("invalid_volumes", "Results invalid"),
        page_tables.optional("n_changes", "Change scores", 0),
        page_tables.optional("failed_changes", "Change scores failed", 0),
        count("subjects_with_failure", "People with a failure"),
    )
    overlap = [
        *(STRUCTURE, *METHODS, PEOPLE, count("both", "Both failed")),
        *(count("only_a", "Only A failed"), count("only_b", "Only B failed")),
        *(number("expected_both", "Both, expected by chance", 1), number("kappa", "Kappa")),
    ]
    caption = "A change score is one person's difference between two visits. It fails if either "
    caption += "result does."
    each, by_group = [STRUCTURE, METHOD, *counts], [STRUCTURE, METHOD, GROUP, *counts]
    return [
        stored_table(results, "failures", each, "Failures by structure", caption, main=True),
        stored_table(results, "failures_by_group", by_group, "Failures by group"),
        stored_table(results, "failure_overlap", overlap, "Do methods fail on the same people?"),
    ]


def _warnings(results: Results) -> list[Block]:
    limits = results.table("change_limits", failed="excluded")
    said: list[Block] = []
    if shared := distinct(limits[limits["shared_template"]] if len(limits) else limits, "method"):
        words = (
            f"The two measurements by {method_titles(shared)} share a template and are not "
            "independent, so those limits may be too narrow."
        )
        said.append(Text(words, "note warning", methods=shared))
    if any(method.partition("@")[0].endswith("-pair") for method in distinct(limits, "method")):
        said.append(Text("Where a tool has -pair results, the model does not use its -long ones."))
    if len(apart := results.table("change_limits", failed="excluded", model_disagrees=True)):
        structures, methods = distinct(apart, "structure"), distinct(apart, "method")
        named = wording.listed(map(spelled, structures), 4)
        words = (
            "The model's limits are over 10% from the model-free ones for "
            f"{method_titles(methods)} ({named}). Trust the model-free limits."
        )
        said.append(Text(words, "note warning", structures=structures, methods=methods))
    return said


def _limits(results: Results) -> Table | None:
    keys = ["structure", "method", "outcome"]
    model = results.table("change_agreement", selected=True)
    limits = results.table("change_limits")
    if limits.empty:
        return None
    fitted = ["model", "sem", "loa", "loa_ci_low", "loa_ci_high"]
    names = dict(zip(fitted[2:], ("fitted", "fitted_low", "fitted_high"), strict=True))
    model = model.reindex(columns=[*keys, "failed", *fitted]).rename(columns=names)
    both = limits.merge(model.astype(dict.fromkeys([*keys, "failed"], str)), how="left")
    wide = results.ordered(widened(both, keys, "failed"))
    columns = [STRUCTURE, METHOD, unit(results), within("excluded", "People", PEOPLE)]
    for failed in ("excluded", "included")[: 1 + results.has_failures]:
        kept = ", with failures" if failed == "included" else ""
        columns += [
            within(failed, f"Model-free LoA{kept}", estimate("loa", "")),
            within(failed, f"Model's LoA{kept}", estimate("fitted", "")),
            within(failed, f"SEM{kept}", number("sem", "")),
        ]
    columns += [within("excluded", column.header, column) for column in (MODEL, TEMPLATE)]
    caption = "With 95% intervals. The model is the one with the lowest AIC."
    if "common" in distinct(model, "model"):
        caption += " The common model gives all methods one limit; the figures then use by_method."
    if "hippocampus" in distinct(limits, "structure") and published.applies(results):
        caption += f" {published.MULDER_LIMITS}"
    title = "Limits of agreement (Mulder's Table 3)"
    source = "change_limits change_agreement" if len(model) else "change_limits"
    return make_table(wide, columns, title, caption, source=source, main=True)


def _agreement_details(results: Results) -> list[Block]:
    def loa(row: Row) -> str | Cell:
        ends = {"loa": row["loa"], "loa_low": row["loa_ci_low"], "loa_high": row["loa_ci_high"]}
        return estimate("loa", "").cell(ends)

    start = (STRUCTURE, METHOD, unit(results), FAILED)
    robust = [
        *(*start, PEOPLE, estimate("robust_loa", "Robust LoA")),
        estimate("lower_percentile", "2.5th percentile"),
        estimate("upper_percentile", "97.5th percentile"),
        number("outside_pct", "Outside the limits, %", 1),
    ]
    classical = [
        *(
            *start,
            PEOPLE,
            estimate("bias", "Run-order bias"),
            page_tables.p_value("bias_p", "p of bias"),
        ),
        *(estimate("lower_limit", "Lower limit"), estimate("upper_limit", "Upper limit")),
        *(
            number("slope", "Slope of error on change", 3),
            page_tables.p_value("slope_p", "p of slope"),
        ),
    ]
    contrasts = [
        *(STRUCTURE, *METHODS, unit(results), FAILED, MODEL, number("z", "z"), *P_VALUES),
        *(number("n_b_over_n_a", "People, B over A"), number("saving_a_pct", "A saves, %", 1)),
        *(TEMPLATE, NOTE),
    ]
    fits = [
        *(
            STRUCTURE,
            unit(results),
            FAILED,
            MODEL,
            SELECTED,
            page_tables.count("n_cov_params", "Parameters"),
        ),
        *(number("reml_loglik", "Log-likelihood", 1), number("aic", "AIC", 1), NOTE),
    ]
    every_model = [
        *(*start, MODEL, SELECTED, number("sem", "SEM"), Column("LoA", loa, numeric=True)),
        *(number("icc_change", "ICC of change", 3), TEMPLATE, NOTE),
    ]
    median = [*start, PEOPLE, number("median_abs_diff", "Median")]
    rule = {} if results.has_failures else {"failed": "excluded"}

    def table(source: str, columns: Sequence[Column], title: str, **values: object) -> Table | None:
        frame = results.ordered(results.table(source, **rule, **values))
        return make_table(frame, columns, title, source=source)

    return present(
        table("median_abs_diff", median, "Median absolute difference"),
        table("change_comparisons", contrasts, "Methods compared by the model", selected=True),
        table("change_limits", robust, "Robust limits"),
        table("classical_limits", classical, "Bland and Altman's limits, and run-order bias"),
        table("change_models", fits, "The models' fit"),
        table("change_agreement", every_model, "Limits under every model"),
    )


def _by_group(results: Results) -> list[Block | None]:
    def table(
        source: str, keys: dict[str, Column], cell: Column, title: str, caption: str, **values: str
    ) -> Table | None:
        frame = results.table(source, **values)
        if frame.empty:
            return None
        groups = distinct(frame, "group")
        titles = wording.group_titles(groups)
        columns = [*dict.fromkeys(keys.values())]
        columns += [within(group, titles[group], cell) for group in groups[:MOST_GROUPS]]
        if len(groups) > MOST_GROUPS:
            caption += f" The first {MOST_GROUPS} of {len(groups)} groups are shown."
        wide = results.ordered(widened(frame, list(keys), "group"))
        return make_table(wide, columns, title, caption, source=source, main="Mulder" in title)

    def quartiles(row: Row) -> Cell:
        ends = f"({wording.number(row['q1'])} to {wording.number(row['q3'])}) n={row['n']:,}"
        return Cell(wording.number(row["median"]), ends)

    def described(row: Row) -> str | Cell:
        return wording.number(row["n"], 0) if absent(row["mean"]) else MEAN_AND_SD.cell(row)

    if results.table("change").empty:
        return []
    median = Column("", quartiles, numeric=True)
    side = {"structure": STRUCTURE, "hemisphere": STRUCTURE, "method": METHOD}
    outcome = {"structure": STRUCTURE, "method": METHOD, "outcome": unit(results)}
    who = {"variable": text("variable", "Variable"), "level": text("level", "Value")}
    averaged = "Median (quartiles), after averaging each person's pairs and sides."
    return [
        table(
            "demographics",
            who,
            Column("", described, numeric=True),
            "The people (Mulder's Table 1)",
            "Counts, or mean (SD).",
        ),
        table(
            "baseline_volumes",
            side,
            MEAN_AND_SD,
            f"Baseline {results.measure.plural} (Mulder's Table 1)",
            f"{results.measure.heading('Mean (SD)')}.",
            failed="excluded",
        ),
        table(
            "change",
            outcome,
            median,
            "Change, failures included (Mulder's Table 2)",
            averaged,
            failed="included",
        ),
        table("change", outcome, median, "Change, failures excluded", averaged, failed="excluded")
        if results.has_failures
        else None,
        table(
            "change_by_pair",
            side | {"pair": text("pair", "Pair")},
            median,
            "Percent change for each pair and side",
            "Median (quartiles), failures included.",
            failed="included",
            outcome="pct",
        ),
    ]
