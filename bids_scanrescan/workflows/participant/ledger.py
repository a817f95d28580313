"""Keeping one participant's record true: what is finished, what is stale, what must run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from natsort import natsorted

from bids_scanrescan.dataset.discovery import PersonScans
from bids_scanrescan.derivatives.paths import Derivatives, sidecar
from bids_scanrescan.qc.screening import with_unseen
from bids_scanrescan.study.design import NEEDS, scan_sets
from bids_scanrescan.study.methods import Job, Method
from bids_scanrescan.study.options.settings import Settings
from bids_scanrescan.study.participant_record import (
    Failure,
    Key,
    LeftOut,
    ParticipantRecord,
    Result,
    ScanRecord,
    now,
)
from bids_scanrescan.study.records import Recipe, ScreeningComparison, StructureMeasure
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.workflows.participant.holdings import (
    Holdings,
    by_content,
    comparable,
    finished,
)
from bids_scanrescan.workflows.participant.jobs import Jobs
from bids_scanrescan.workflows.participant.storing import made_by

_OUT_OF_REACH = (
    "it is out of reach, so the work that needs it waits; its results are kept. "
    "Fetch the content first, by mounting its disk or with `datalad get`."
)


class Ledger:
    """Reading one changes nothing on disk; only the holder of the participant's lock may write."""

    def __init__(
        self,
        settings: Settings,
        person: PersonScans,
        recipes: Mapping[Method, Recipe],
        named: frozenset[Method],
    ) -> None:
        self.settings = settings
        self.person = person
        self.participant_id = person.participant_id
        self.recipes = recipes
        self.named = named
        self.derivatives = Derivatives(settings.output_dir)
        self._stored = self.derivatives.load_participant(self.participant_id)
        self._earlier = self._stored.comparison if self._stored else None
        self.holdings = Holdings(settings, person, self._stored)
        self.record = self.holdings.record
        self._failed: dict[Key, Failure] = {}  # in this run; earlier failures are tried again

    def update(self, **changes: Any) -> None:
        """Store any change. Until `close`, the group level will pass this participant over."""
        self.record = replace(self.record, **changes)
        if self.record == self._stored:
            return
        if self._stored is None or _unstamped(self.record) != _unstamped(self._stored):
            self.record = replace(self.record, complete=False)
        self.derivatives.save_participant(self.record)
        if not self.record.complete:
            for path in self._summaries():
                path.unlink(missing_ok=True)
        self._stored = self.record

    def close(self) -> None:
        if not self.record.complete:
            self._stored = self.record = replace(self.record, complete=True)
            self.derivatives.save_participant(self.record)

    def _summaries(self) -> list[Path]:
        tables = (self.derivatives.table(self.participant_id, name) for name in Derivatives.TABLES)
        return [self.derivatives.page(self.participant_id), *tables]

    def is_summarised(self) -> bool:
        return self.record.complete and all(path.is_file() for path in self._summaries())

    def update_scan(self, source: str, **changes: Any) -> None:
        scans = [replace(s, **changes) if s.source == source else s for s in self.record.scans]
        changed = comparable(scans) != comparable(self.record.scans)
        self.update(scans=tuple(scans), comparison=None if changed else self.record.comparison)

    def to_compare(self) -> list[ScanRecord]:
        absent = self.holdings.out_of_reach
        return [s for s in self.record.scans if s.examination and s.source not in absent]

    def add_comparison(self, found: ScreeningComparison) -> None:
        absent = [s.stem for s in self.record.scans if s.source in self.holdings.out_of_reach]
        self.update(comparison=with_unseen(found, self._earlier, absent))

    def add_result(self, result: Result) -> None:
        """It takes the place of any earlier one, whose files it has written over."""
        results = {each.key: each for each in (*self.record.results, result)}
        shelved = tuple(each for each in self.record.shelved_results if each.key != result.key)
        before = _files(self.record)
        self.update(results=_in_order(results), shelved_results=shelved)
        self._delete(before - _files(self.record))

    def fail(self, method: Method, scan: Scan, failure: Failure) -> None:
        self._failed[method.id, scan.source] = failure

    def has_crashes(self) -> bool:
        return bool(self._failed)

    def failures(self) -> list[Failure]:
        """Each distinct thing that went wrong with this run's scans."""
        selected = {scan.source for scan in self.person.scans}
        rejections = [
            failure if failure.log else Failure(f"{scan.source}: {failure.reason}")
            for scan in self.record.scans
            if scan.source in selected and (failure := self.record.rejection(scan))
        ]
        return list(dict.fromkeys((*rejections, *self._failed.values(), *self._waiting())))

    def _waiting(self) -> list[Failure]:
        """For each scan that is out of reach, if there is work that needs it."""
        absent = self.holdings.out_of_reach
        if not absent:
            return []
        wanted = {scan.source for scan in self.person.scans}
        scans = {
            method: [
                scan.scan(self.settings.bids_dir)
                for scan in self.record.scans
                if scan.source in wanted or scan.scan(self.settings.bids_dir) in chosen
            ]
            for method, chosen in self._scans().items()
        }
        jobs = Jobs(self.settings, scans, self.recipes, self.record, self._failed)
        unfinished = (job for job in jobs if _sources(job) & wanted and not self._is_done(job))
        needed = {member.scan.source for job in unfinished for member in job.inputs}
        return [Failure(f"{source}: {_OUT_OF_REACH}") for source in natsorted(needed & absent)]

    def _is_done(self, job: Job) -> bool:
        made = finished(self.record).values()
        stored = [result for result in made if result.fingerprint == job.fingerprint]
        files = (self.derivatives.root / str(result.labels) for result in stored)
        return len(stored) == len(job.members) and all(file.is_file() for file in files)

    def _is_runnable(self, job: Job) -> bool:
        needed = {member.scan.source for member in job.inputs}
        selected, absent = self.holdings.selected, self.holdings.out_of_reach
        return bool(_sources(job) & selected) and not needed & absent

    def _scans(self) -> dict[Method, tuple[Scan, ...]]:
        return {method: self.holdings.scans_for(method, self.record) for method in self.recipes}

    def _jobs(self) -> Jobs:
        return Jobs(self.settings, self._scans(), self.recipes, self.record, self._failed)

    def pending_jobs(self) -> list[Job]:
        return [job for job in self._jobs() if self._is_runnable(job) and not self._is_done(job)]

    def expected_work(self) -> list[tuple[Method, int]]:
        """For each scan yet to be segmented, even before screening: its method and set's size."""
        jobs = self._jobs()
        idle = (job for job in jobs if self._is_done(job) or not self._is_runnable(job))
        done = {key for job in idle for key in _keys(job)}
        done |= set(jobs.failures if self.record.comparison else ())
        return [work for key, work in jobs.designed.items() if key not in done]

    def is_finished(self) -> bool:
        screened = all(scan.examination for scan in self.record.scans) and self.record.comparison
        settled = self._settled()[:2] == (self.record.results, self.record.shelved_results)
        return bool(screened) and settled and self.is_summarised() and not self.pending_jobs()

    def settle(self) -> None:
        """Put each result in the tables or on the shelf, and delete those that cannot hold again.

        One that is to be made again stays until it is.
        """
        before = _files(self.record)
        if not self.record.complete:
            self.record = replace(
                self.record,
                results=tuple(filter(self._is_intact, self.record.results)),
                shelved_results=tuple(filter(self._is_intact, self.record.shelved_results)),
            )
        results, shelved, left_out = self._settled()
        self.update(results=results, shelved_results=shelved, left_out=left_out)
        self._delete(before - _files(self.record))

    def _is_intact(self, result: Result) -> bool:
        """A step that was stopped may have written over it, and left no result of its own."""
        paths = (self.derivatives.root / name for name in result.files)
        return all(made_by(path) in (None, result.fingerprint) for path in paths)

    def _settled(self) -> tuple[tuple[Result, ...], tuple[Result, ...], tuple[LeftOut, ...]]:
        jobs, scans = self._jobs(), {scan.source: scan for scan in self.record.scans}
        planned = {key for job in jobs for key in _keys(job)}
        methods = {method.id for method in self.recipes}

        def is_outside_run(key: Key) -> bool:
            return key[0] not in methods or key[1] not in self.holdings.selected

        old = {result.key: result for result in self.record.results if result.failure}
        results = {key: old[key] for key in old if key[1] in scans and is_outside_run(key)}
        for key, result in self.holdings.usable(self.record).items():
            if key in planned or is_outside_run(key):
                results[key] = _with_faults_of(scans[result.source], result)
        for key, failure in jobs.failures.items():
            method, _ = jobs.designed[key]
            made = old[key].made if key in old and old[key].failure == failure else now()
            results[key] = Result(method, key[1], self.recipes[method], made, failure=failure)
        shelved = {
            key: result
            for key, result in finished(self.record).items()
            if (key not in results or results[key].failure)
            and not self.holdings.is_obsolete(result)
        }
        runnable = {key for job in jobs if self._is_runnable(job) for key in _keys(job)}
        left_out = self._left_out({*results, *runnable}, waiting=planned - runnable)
        return _in_order(results), _in_order(shelved), left_out

    def _delete(self, names: set[str]) -> None:
        for path in (self.derivatives.root / name for name in sorted(names)):
            if self.derivatives.is_inside(path, self.participant_id):
                path.unlink(missing_ok=True)
                sidecar(path).unlink(missing_ok=True)

    def _left_out(self, accounted_for: set[Key], waiting: set[Key]) -> tuple[LeftOut, ...]:
        listed = {scan.source for scan in self.record.scans}
        reasons = {item.source: item.reason for item in self.person.left_out}
        for source in (scan.source for scan in self.record.shelved_scans):
            why = reasons.get(source, "another kind of scan is selected")
            reasons[source] = f"{why}; its results are kept on file"
        left_out = [(source, why) for source, why in reasons.items() if source not in listed]
        for method, scans in self._scans().items():
            filed = {scan for together in scan_sets(method, scans) for scan in together}
            needs = NEEDS.get(str(method.stream))
            for scan in self.person.scans:
                key = (method.id, scan.source)
                if key in accounted_for:
                    continue
                if key in waiting or scan.source in self.holdings.out_of_reach:
                    if not any(scan in each for each in scan_sets(method, self.person.scans)):
                        continue
                    why = "a scan that it needs is out of reach"
                elif method in self.named or scan in filed:
                    why = f"it needs {needs}" if needs else "it has no labels for this scan"
                else:
                    continue
                left_out.append((scan.source, f"no {method.id} volumes: {why}"))
        return tuple(LeftOut(self.participant_id, *each) for each in left_out)


def _with_faults_of(scan: ScanRecord, result: Result) -> Result:
    """What screening finds fails every structure, even of a result that was made before."""
    problems = scan.examination.problems if scan.examination else ()

    def failed(measure: StructureMeasure) -> StructureMeasure:
        unsaid = [text for text in problems if text not in measure.qc_reason]
        reason = "; ".join(filter(None, (*unsaid, measure.qc_reason)))
        return replace(measure, qc="fail", qc_reason=reason)

    return replace(result, structures=tuple(map(failed, result.structures))) if problems else result


def _in_order(results: Mapping[Key, Result]) -> tuple[Result, ...]:
    return tuple(results[key] for key in sorted(results))


def _keys(job: Job) -> list[Key]:
    return [(job.method.id, scan.source) for scan in job.scans]


def _sources(job: Job) -> set[str]:
    return {scan.source for scan in job.scans}


def _files(record: ParticipantRecord) -> set[str]:
    results = finished(record).values()
    return {name for each in results for name in each.files}


def _unstamped(record: ParticipantRecord) -> ParticipantRecord:
    """Copying a dataset changes its files' times and nothing that matters."""
    scans, shelved = (tuple(map(by_content, x)) for x in (record.scans, record.shelved_scans))
    return replace(record, scans=scans, shelved_scans=shelved)
