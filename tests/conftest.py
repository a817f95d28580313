import gc
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, settings

from bids_scanrescan.cli.exits import THREAD_VARIABLES
from tests.imaging.shapes import GRIDS

os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
# A failing example is not shrunk, which for a whole analysis takes minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    phases=(Phase.explicit, Phase.generate),
)
settings.load_profile("seeded")

pytest_plugins = ["tests.browser", "tests.shortcuts"]

TESTS = Path(__file__).parent
SHARED_DATA = TESTS.resolve().parents[1] / "shared" / "data"
# These start first, so that no process is left to finish one of them alone.
SLOWEST_GROUPS = (
    "builtin",
    "workflows/participant",
    "workflows/tools",
    "reports",
    "qc",
    "test_manual.py",
    "workflows/slurm",
    "workflows/sensitivity/test_experiment.py",
    "cli/test_demo.py",
)


def pytest_addoption(parser):
    parser.addoption("--real-tools", action="store_true", help="also run installed external tools")
    parser.addoption("--kill-points", type=int, default=3, help="moments at which to kill a run")


def group_of(item):
    """Tests that share fixtures, which one process builds: a folder with a conftest, or a file."""
    path = item.path.relative_to(TESTS)
    shared = (folder for folder in path.parents[:-1] if (TESTS / folder / "conftest.py").exists())
    return next(shared, path).as_posix()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    places = {group: place for place, group in enumerate(SLOWEST_GROUPS)}
    items.sort(key=lambda item: places.get(group_of(item), len(places)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    if not config.getoption("--real-tools"):
        opted_out = [item for item in items if "real_tools" in item.keywords]
        config.hook.pytest_deselected(items=opted_out)
        items[:] = [item for item in items if item not in opted_out]


def pytest_collection_finish():
    gc.freeze()  # or the collector would walk every imported library again and again


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """The tests write thousands of files, and none has to outlast a power cut."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        yield


def unavailable(what):
    """Skip for want of something that CI must have."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is required in CI")
    pytest.skip(f"{what} is absent")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        unavailable("../shared/data")
    return SHARED_DATA


@pytest.fixture
def shellcheck():
    return shutil.which("shellcheck") or unavailable("shellcheck")


@pytest.fixture(params=GRIDS, ids=list(GRIDS))
def grid(request):
    shape, affine = GRIDS[request.param]
    return shape, np.array(affine)
