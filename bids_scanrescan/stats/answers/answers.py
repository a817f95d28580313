"""Every table that decides something, from the tables of estimates."""

import pandas as pd

from bids_scanrescan.stats.answers.outcomes import with_poor_icc
from bids_scanrescan.stats.answers.recommendations import recommendations
from bids_scanrescan.stats.answers.true_change import in_true_change
from bids_scanrescan.stats.methods.shares import Shares
from bids_scanrescan.stats.methods.verdicts import verdicts
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.planning.sizes import trial_tables


def answers(estimated: Tables, shares: Shares) -> Tables:
    summaries = {name: x for name, x in estimated.items() if name.startswith("summary")}
    poor_icc = with_poor_icc(summaries["summary"], summaries.get("summary_without_discordant"))
    found = shares.table(pd.concat(summaries.values()))
    tables = {name: in_true_change(table, found, poor_icc) for name, table in summaries.items()}
    compared = estimated.get("error_comparisons", pd.DataFrame())
    tables |= {"shares": found, "verdicts": verdicts(compared, tables["summary"], shares, poor_icc)}
    tables |= trial_tables(estimated | tables)
    return tables | {"recommendations": recommendations(tables)}
