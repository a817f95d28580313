"""What each analysis needs of a design."""

from collections.abc import Collection

from bids_scanrescan.study.options.measure_kinds import Kind

_TWICE = "two visits with two runs each: with one scan a visit, error and true change are one"
# No design gives these tables and tests of any other kind of measure.
_OF_VOLUMES = {"overlap", "volume_surface", "sensitivity", "volume_class"}
_OF_VOLUMES |= {"caudate_vs_hippocampus", "pct_volume_diff_by_method", "dice_by_method"}
_OF_CHANGES = {"slopes", "slope_differences", "trial_size"}
_ICC = "three people with two scans"

# The analysis, its tables (of which the first shows whether it ran), and what it needs.
_ANALYSES = (
    ("Reliability of each comparison of scans", "reliability by_interval", "people with two scans"),
    ("Reliability by group", "reliability_by_group", "two groups, and people with two scans"),
    ("Sample size against effect size", "sample_size", _ICC),
    ("Influence of single people", "influence", "four people with two scans"),
    ("I2C2 and discriminability", "multivariate", f"two structures, and {_ICC}"),
    ("Dice overlap between scans", "overlap", "label images of two scans of a person"),
    ("Volume over surface area", "volume_surface", "surface areas, which come from label images"),
    ("Verdict between methods", "verdicts error_comparisons", "two methods on the same rescans"),
    ("Differences between ICCs", "icc_comparisons", f"two methods, and {_ICC}"),
    ("Agreement between methods", "method_agreement", "two methods on the same scans"),
    ("Failures shared by methods", "failure_overlap", "two methods, and a failed segmentation"),
    (
        "Error between scanners",
        "summary_by_scanner",
        "a recorded scanner or site, and people who were scanned on two",
    ),
    ("Shift and error of each scanner", "scanner_effects", "two recorded scanners or sites"),
    (
        "Rates of change",
        "slopes person_slopes",
        "dated visits over 30 days apart; --days-between dates them",
    ),
    ("Differences between groups' rates", "slope_differences", "two groups with a rate of change"),
    ("Change between visits", "change change_by_pair change_scores change_spread", "two visits"),
    (
        "Limits of agreement of change",
        "change_limits classical_limits median_abs_diff bland_altman",
        _TWICE,
    ),
    ("Mulder's model of change", "change_agreement change_models", _TWICE),
    ("Mulder's comparison of methods", "change_comparisons", f"two methods, and {_TWICE}"),
    ("Size of a two-arm trial", "trial_size", "a follow-up, with scanner told apart from time"),
)
# Morey's tests, by their `analysis` in reliability_tests.
_TESTS = (
    (
        "method, interval and hemisphere",
        "rm_anova",
        "ICCs of several structures, on two sides or by two methods",
    ),
    ("volume class", "volume_class", "ICCs of structures of different sizes"),
    ("region", "region", "ICCs of two structures in two comparisons"),
    ("volume over surface", "volume_surface", "surface areas and ICCs of over four structures"),
    ("caudate against hippocampus", "caudate_vs_hippocampus", "ICCs of both structures"),
    ("version", "version", "ICCs from two versions of one tool"),
    ("stream", "stream", "ICCs from two streams of one tool"),
    ("volume difference by method", "pct_volume_diff_by_method", "two methods on rescans"),
    ("Dice by method", "dice_by_method", "label images of rescans from two methods"),
)


def not_run(tables: Collection[str], tests: Collection[str], kind: Kind) -> list[tuple[str, ...]]:
    """Each analysis that is not among these tables and Morey's tests, its tables and its needs."""
    rows: dict[str, tuple[str, ...]] = {row[1].split()[0]: row for row in _ANALYSES}
    rows["sensitivity"] = (
        "Sensitivity to true change",
        "sensitivity",
        "a run of scanrescan sensitivity",
    )
    lacking = [(name, row) for name, row in rows.items() if name not in tables]
    lacking += [
        (test, (f"Morey's test of {name}", "reliability_tests", needs))
        for name, test, needs in _TESTS
        if test not in tests
    ]
    if kind is Kind.CHANGE:
        return [row for name, row in lacking if name in _OF_CHANGES]
    return [row for name, row in lacking if kind is Kind.VOLUME or name not in _OF_VOLUMES]
