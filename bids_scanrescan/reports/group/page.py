"""The group's two pages: the report, and the two papers' tables and figures."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.reports import wording
from bids_scanrescan.reports.charts.marks import as_text
from bids_scanrescan.reports.charts.owners import owners
from bids_scanrescan.reports.group import methods_text
from bids_scanrescan.reports.group.answers.questions import TITLES, own_question
from bids_scanrescan.reports.group.blocks import Section, Text, flattened
from bids_scanrescan.reports.group.figure_files import figure_file, save_figures
from bids_scanrescan.reports.group.papers.morey import MOREY, morey
from bids_scanrescan.reports.group.papers.mulder import MULDER, mulder
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.group.sections import closing
from bids_scanrescan.reports.group.sections.answers import answers, trial_size
from bids_scanrescan.reports.group.sections.comparison import comparison
from bids_scanrescan.reports.group.sections.errors import errors
from bids_scanrescan.reports.group.sections.quality import quality
from bids_scanrescan.reports.group.sections.rates import rates
from bids_scanrescan.reports.group.sections.scanners import scanners
from bids_scanrescan.reports.group.sections.sensitivity import sensitivity
from bids_scanrescan.reports.group.terms import terms_in
from bids_scanrescan.reports.pages import write_page
from bids_scanrescan.study.options.simulated_design import SIMULATED

SECTIONS = (answers, trial_size, rates, errors, scanners, comparison, sensitivity, quality)
ABOUT_PAPERS = (
    "This page repeats the tables and figures of two studies with your data. They use everyone's "
    "scans as the papers did, so they can differ from the answers in"
)


def write_group_page(
    output_dir: Path,
    tables: Mapping[str, pd.DataFrame],
    *,
    dataset: Path | None = None,
    notes: Sequence[str] = (),
) -> Path:
    """Write `group.html` and `papers.html`, their figures and the methods text.

    `tables` are those under `group/`, keyed by name without `.tsv`.
    """
    results = Results(output_dir, tables, dataset, notes)
    main_text, papers_text = methods_text.of_answers(results), methods_text.of_papers(results)
    whole_text = main_text.followed_by(papers_text)
    report = [build(results) for build in SECTIONS]
    report += [closing.methods(main_text), closing.files(results, report)]
    about = Text(ABOUT_PAPERS, link=("the main report", "group.html"))
    papers = [Section("about", "About", "", [about, Text(MOREY), Text(MULDER)])]
    papers += [morey(results), mulder(results)]
    papers += [
        closing.not_run(results),
        closing.methods(papers_text),
        closing.references(whole_text),
    ]
    blocks = flattened(block for section in (*report, *papers) for block in section.blocks)
    save_figures(Derivatives(output_dir).group / "figures", blocks)
    whole_text.write(output_dir / "logs")
    write = partial(
        write_page,
        template="group.html",
        visits=results.visits,
        study=_study(results),
        structures={name: wording.structure_title(name) for name in results.structures},
        methods={name: wording.method_label(name) for name in results.methods},
        figure_file=figure_file,
        base64=lambda content: b64encode(content).decode(),
        as_text=as_text,
        owners=owners,
    )
    write(
        output_dir / "papers.html",
        title="The two papers' tables and figures",
        sections=[section for section in papers if section.blocks],
        other_page=("Main report", "group.html"),
        terms_in=terms_in,
    )
    return write(
        output_dir / "group.html",
        title=TITLES[own_question(results)],
        sections=[section for section in report if section.blocks],
        other_page=("The two papers", "papers.html"),
        terms_in=None,  # the report explains each term once, at its end
    )


def _study(results: Results) -> str:
    design = results.design
    facts = [
        wording.people(design["n_people"]),
        wording.counted(design["n_scans"], "scan"),
        wording.counted(len(results.structures), "structure"),
        *results.what_is_measured,
        wording.listed(map(wording.method_label, results.methods), 6),
    ]
    if any(SIMULATED in note for note in results.notes):
        facts.append("simulated")
    return " · ".join(facts)
