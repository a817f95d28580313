"""From a request to jobs: what is left to do, how it is split, and handing it to Slurm."""

import logging
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bids_scanrescan.derivatives.output_folder import check_folders, require_writable
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.workflows.engine.execution import load_plugin
from bids_scanrescan.workflows.slurm import batches, cluster, container, sizing
from bids_scanrescan.workflows.slurm.batches import Array, Batch, Queued
from bids_scanrescan.workflows.slurm.request import Request
from bids_scanrescan.workflows.slurm.scripts import SUBMIT, write_scripts
from bids_scanrescan.workflows.slurm.sizing import Allocation, Work

logger = logging.getLogger(__name__)


def prepare(request: Request, *, dry_run: bool) -> Path | None:
    """Say what is to be submitted and write its scripts. Returns the one that submits them."""
    check_folders(request.settings)
    if "\\" in str(output := request.settings.output_dir):
        raise UserError(
            output, "Slurm cannot name logs under a path with a backslash", "Rename it."
        )
    # Or these mistakes would come to light only after the wait in the queue.
    load_plugin(request.settings)
    if request.settings.ratings:
        read_ratings(request.settings.ratings)
    # The queue first: a task that ends between these two looks is then not taken for lost.
    queued = _queued(request)
    outside = request.container and not container.running_image()
    left = container.work_left_inside(request) if outside else sizing.work_left(request.settings)
    todo = {name: work for name, work in left.items() if name not in queued.tasks}
    waiting = f", of which {len(left) - len(todo)} already queued" if len(todo) < len(left) else ""
    logger.info(f"Unfinished participants: {len(left)}{waiting}.")
    if not todo and queued.group_job:
        logger.info(f"Nothing to submit: the group job is queued as job {queued.group_job}.")
        return None
    batch = _batch(request, todo)
    logger.info("\n".join(_describe(batch)))
    if dry_run:
        return None
    for written in container.written_folders(request):
        if not written.exists() or written == request.settings.output_dir:
            require_writable(written)  # a container cannot mount what is not there yet
    name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:4]}"
    folder = batches.home(request) / name
    write_scripts(folder, batch, queued, request)
    logger.info(f"Scripts and logs: {folder}")
    return folder / SUBMIT


def submit(script: Path) -> None:
    again = f"run `bash {shlex.quote(str(script))}`"
    if shutil.which("sbatch") is None:
        remedy = f"On the cluster's login node, outside any container, {again}."
        raise UserError("--submit", "sbatch is not on PATH", remedy)
    ran = subprocess.run(["bash", script], stderr=subprocess.PIPE, errors="replace", check=False)
    if ran.returncode:
        remedy = (
            "Change --partition, --account, --time, --nprocs, --mem-gb or --sbatch-option to suit "
            "the cluster and call again; what is already queued is not submitted twice."
        )
        said = " ".join(ran.stderr.split()) or f"status {ran.returncode}"
        raise UserError("Slurm", f"a job was refused ({said})", remedy)
    if ran.stderr:
        logger.warning(ran.stderr.rstrip())


def _queued(request: Request) -> Queued:
    in_queue = cluster.queued_jobs() if batches.submitted(request) else frozenset()
    if in_queue is None:
        logger.info(
            "Note: squeue gives no answer here, so earlier jobs are taken to have ended. "
            "A participant submitted twice is still processed once."
        )
    return batches.still_queued(request, in_queue or frozenset())


def _batch(request: Request, todo: dict[str, Work]) -> Batch:
    longest = cluster.longest_job(request.partition)
    names = list(todo)
    limit = request.array_limit or (cluster.array_limit() if names else 1)
    arrays: list[Array] = []
    for first in range(0, len(names), limit):
        members = tuple(names[first : first + limit])
        name = f"participants-{len(arrays) + 1}"
        allocation = sizing.for_array((todo[member] for member in members), request)
        if not request.minutes:
            allocation = _within(longest, allocation, name)
        arrays.append(Array(name, members, allocation))
    everyone = sum(1 for _ in request.settings.bids_dir.glob("sub-*"))
    group = _within(longest, sizing.for_group(everyone), batches.GROUP)
    return Batch(batches.task_key(request), request.group_words, tuple(arrays), group)


def _within(longest: int | None, allocation: Allocation, name: str) -> Allocation:
    """Slurm may accept a job that is too long for its partition, and then never start it."""
    if longest is None or allocation.minutes <= longest:
        return allocation
    logger.info(
        f"Note: {name} may need {allocation.minutes} min, but the partition allows {longest}. "
        "If time runs out, call again to continue, or choose another --partition."
    )
    return replace(allocation, minutes=longest)


def _describe(batch: Batch) -> Iterator[str]:
    for array in batch.arrays:
        people = array.participants
        which = (
            ", ".join(people)
            if len(people) <= 5
            else f"{len(people):,} people, {people[0]} to {people[-1]}"
        )
        yield f"  Array {array.name}: {which}, each with {array.allocation}"
    yield f"  The group job: {batch.group}"
