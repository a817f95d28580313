"""The field's terms in plain words. A table or figure explains those that it uses."""

import re

# What to look for, the term, and its meaning.
_TERMS = (
    (
        r"\bICCs?\b",
        "ICC",
        "intraclass correlation, the part of the variance that lies between people",
    ),
    (r"ICC\(A,1\)", "ICC(A,1)", "agreement, which a shift between scans lowers"),
    (r"ICC\(C,1\)", "ICC(C,1)", "consistency, which a shift between scans does not lower"),
    (r"\bCV\b", "CV", "coefficient of variation, the error of one scan in percent"),
    (r"\bSDs?\b", "SD", "standard deviation"),
    (r"^Scan SD", "Scan SD", "the error of one scan"),
    (r"^Visit SD", "Visit SD", "the error that the runs of a visit share"),
    (
        r"^Detectable",
        "Detectable change",
        "if nothing changed, two scans differ by less than this in 95% of people",
    ),
    (r"^Slowing", "Slowing", "how much smaller the first group's rate is than the second's"),
    (
        r"^Separation",
        "Separation",
        "the difference in rate, divided by the SD of people's own rates",
    ),
    (r"^Drift", "Drift", "a site's or a scanner's rate minus that of the others"),
    (r"^Leak", "Leak", "change reported in structures that were not shrunk"),
    (r"^False change", "False change", "change reported where only the picture changed"),
    (
        r"\bLoA\b|[Ll]imits? of agreement",
        "Limit of agreement (LoA)",
        "the difference between two measurements stays within it 95% of the time",
    ),
    (r"Robust LoA", "Robust", "from the median difference, which a few large errors do not move"),
    (r"\bSEM\b", "SEM", "standard error of one measurement of a change"),
    (r"\bDice\b", "Dice", "the overlap of two sets of labels, at best 100%"),
    (r"^Comparison$|^1A-", "1A-2A", "the scans compared, by visit (number) and run (letter)"),
    (r"Cronbach", "Cronbach's alpha", "the reliability of the mean of the scans"),
    (
        r"Repeatability coefficient",
        "Repeatability coefficient",
        "if nothing changed, two scans differ by less than this in 95% of people",
    ),
    (r"Difference in z|Fisher", "Fisher's z", "the ICC on a scale where it is near normal"),
    (r"\bHolm\b", "Holm", "the p value, adjusted for the number of comparisons"),
    (r"\bBH\b", "BH", "p adjusted for the false discovery rate (Benjamini and Hochberg)"),
    (r"\bAIC\b", "AIC", "Akaike's criterion, lower for a better model"),
    (
        r"^Model$",
        "Model",
        "the methods' errors are of one size (common), each of its own (by_method), also freely "
        "correlated (unstructured), or uncorrelated (independent)",
    ),
    (r"^Template$", "Shared template", "the two measurements are not independent"),
    (r"\bI2C2\b", "I2C2", "an ICC of all structures at once"),
    (
        r"Discriminability",
        "Discriminability",
        "how often a scan is nearer its own rescan than another person's scan",
    ),
    (r"\b[Kk]appa\b", "Kappa", "agreement beyond chance, from 0 for none to 1"),
    (r"\bQC\b", "QC", "quality control"),
)


def terms_in(*texts: str) -> dict[str, str]:
    text = "\n".join(texts)
    return {term: meaning for pattern, term, meaning in _TERMS if re.search(f"(?m){pattern}", text)}
