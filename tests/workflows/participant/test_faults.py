"""No fault loses finished work, hangs, or leaves a partial file that looks whole."""

import gzip
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import pytest

from bids_scanrescan.workflows.engine.processes import CONTEXT
from tests.conftest import unavailable
from tests.datasets import APP, app, read_tsv, scan_path

ONE = ("--participant-label", "01")
PATIENCE = 240


def pytest_generate_tests(metafunc):
    if "kill_seed" in metafunc.fixturenames:
        metafunc.parametrize("kill_seed", range(metafunc.config.getoption("--kill-points")))


def start(study, *options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([APP, *study.words(*options)], start_new_session=True, **pipes)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def workers_of(job, phase="Checking"):
    while (line := job.stdout.readline()) and not line.startswith(phase):
        pass
    return wait_for(psutil.Process(job.pid).children)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_whole(out):
    for path in out.rglob("*"):
        if path.is_file() and "/." not in f"/{path.relative_to(out)}":
            content = path.read_bytes()
            if path.suffix == ".gz":
                assert gzip.decompress(content)
            elif path.suffix == ".json":
                assert json.loads(content)
            else:
                assert content.rstrip().endswith(b"</html>") or content.endswith(b"\n"), path


def test_a_killed_run_resumes_to_the_results_of_a_clean_one(fresh, finished, kill_seed):
    job = start(fresh, *ONE)
    wait_for(fresh.out.exists)
    time.sleep(random.Random(kill_seed).uniform(0, 0.8) * finished.seconds)
    workers = psutil.Process(job.pid).children(recursive=True)
    job.kill()
    job.communicate(timeout=PATIENCE)
    wait_for(lambda: not any(map(is_alive, workers)))
    assert_whole(fresh.out)
    fresh.run(*ONE)
    assert fresh.results() == finished.results("sub-01")
    assert not [path for path in fresh.out.rglob(".*") if path.name not in (".lock", ".bidsignore")]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stopped_run_stops_its_workers(fresh, stop):
    job = start(fresh, *ONE)
    workers = workers_of(job)
    for worker in workers:
        worker.suspend()  # so that it cannot simply have finished
    job.send_signal(stop)
    stderr = job.communicate(timeout=PATIENCE)[1]
    assert (job.returncode, "Traceback" in stderr) == (130, False)
    assert not any(map(is_alive, workers))


def test_a_killed_worker_fails_its_scan_and_is_tried_again(fresh, finished):
    job = start(fresh, *ONE, "--nprocs", "1")
    workers_of(job)[0].kill()
    stderr = job.communicate(timeout=PATIENCE)[1]
    assert job.returncode == 1
    assert "out of memory" in stderr
    volumes = read_tsv(fresh.out / "sub-01" / "sub-01_volumes.tsv")
    assert volumes.groupby("session_id")["qc"].agg(set).to_dict() == {
        "ses-1": {"invalid"},
        "ses-2": {"pass"},
    }
    fresh.run(*ONE)
    assert fresh.results() == finished.results("sub-01")


@pytest.fixture
def on_small_disk(done, tmp_path):
    """Adds sub-01 to finished results on a disk of their own, then copies that disk back."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        unavailable("a mount namespace")
    shutil.rmtree(done.out / "sub-01")
    (done.out / "sub-01.html").unlink()
    kept = done.out.rename(tmp_path / "kept")
    done.out.mkdir()

    def run(fault):
        script = f"""
            mount -t tmpfs -o size=20m none out && cp -a kept/. out || exit 99
            {shlex.join([APP, *done.words()])} > log & job=$!
            until grep -q Comparing log; do kill -0 $job || exit 98; sleep 0.02; done
            {fault}
            wait $job; status=$?
            rm -rf kept; cp -a out kept; rm -f kept/filler; exit $status
        """
        command = ["unshare", "-rm", "sh", "-c", script]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
        done.out.rmdir()
        kept.rename(done.out)
        return ended.returncode, ended.stderr.decode()

    return run


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cat /dev/zero > out/filler 2> /dev/null", "No space left"),
        ("mount --bind -o ro out out", "Read-only"),
    ],
    ids=["full", "read-only"],
)
def test_a_disk_that_stops_taking_files_ends_the_run(done, finished, on_small_disk, fault, cause):
    status, stderr = on_small_disk(fault)
    assert status == 2, stderr
    assert cause in stderr
    assert "Traceback" not in stderr
    assert_whole(done.out)
    assert done.results("sub-02") == finished.results("sub-02")
    done.run()
    assert done.results() == finished.results()


def test_twenty_jobs_share_a_folder_and_a_participant_started_twice_runs_once(fresh, finished):
    unreadable = [f"x{number}" for number in range(17)]  # quick, and they write all the same files
    for label in unreadable:
        scan_path(fresh.bids, f"sub-{label}").parent.mkdir(parents=True)
        scan_path(fresh.bids, f"sub-{label}").touch()
    labels = ["01", "01", "02", *unreadable]
    commands = [fresh.words("--participant-label", label, "--nprocs", "1") for label in labels]
    with ProcessPoolExecutor(len(commands), CONTEXT) as pool:  # forked, to import the app only once
        started = [pool.submit(app, *words) for words in commands]
        jobs = [job.result(PATIENCE) for job in started]
    assert [job.returncode for job in jobs] == [0] * 3 + [1] * 17, jobs
    assert sum("Segmenting" in job.stdout for job in jobs[:2]) == 1
    assert fresh.results("sub-0") == finished.results("sub-01") | finished.results("sub-02")
    assert len(list(fresh.out.glob("sub-*.html"))) == 19
    assert len(list(fresh.out.glob("logs/*_settings.json"))) == 20
    assert_whole(fresh.out)


def test_the_group_level_lists_a_participant_that_is_still_running(done):
    next(done.out.rglob("sub-01_ses-1*_dseg.nii.gz")).unlink()
    (done.out / "sub-01" / "sub-01_record.json").unlink()
    job = start(done, *ONE)
    workers_of(job)
    os.kill(job.pid, signal.SIGSTOP)
    try:
        printed = done.run(level="group").stdout
    finally:
        os.kill(job.pid, signal.SIGCONT)
    job.communicate(timeout=PATIENCE)
    assert job.returncode == 0
    assert "sub-01: its job is still running" in printed
    assert set(read_tsv(done.out / "group/volumes.tsv")["participant_id"]) == {"sub-02", "sub-03"}


def test_nipypes_own_plugins_give_the_same_results(fresh, finished, tmp_path):
    plugin = tmp_path / "plugin.yml"
    plugin.write_text("plugin: MultiProc\nplugin_args: {n_procs: 2}\n")
    fresh.run(*ONE, "--use-plugin", plugin, "-w", tmp_path / "work", "--write-graph")
    assert fresh.results() == finished.results("sub-01")
    assert list((tmp_path / "work").rglob("*.pklz"))
    assert list(fresh.out.glob("logs/*segmenting.dot"))
