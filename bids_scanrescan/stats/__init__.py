"""Statistics: tables in, tables out."""

from bids_scanrescan.stats.analysis import Analysis, analyse
from bids_scanrescan.stats.answers.estimates import estimates_of
from bids_scanrescan.stats.api import fit_change_model, icc_table, morey_tests
from bids_scanrescan.stats.rates.api import correct_for_scanners, rates_of_change
from bids_scanrescan.stats.worded import assess, plan_reliability_study, plan_trial
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Estimates
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.results.worded import Assessment, Plan

__all__ = [
    "Analysis",
    "AnalysisOptions",
    "Assessment",
    "Estimates",
    "Plan",
    "Reason",
    "Trial",
    "analyse",
    "assess",
    "correct_for_scanners",
    "estimates_of",
    "fit_change_model",
    "icc_table",
    "morey_tests",
    "plan_reliability_study",
    "plan_trial",
    "rates_of_change",
]
