"""Writes that leave either the whole file or none of it, whoever else is writing."""

import hashlib
import os
import re
import signal
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import msgspec
import numpy as np
import psutil

PARTIAL_PREFIX = ".partial-"
_THIS_HOST = f"@{hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]}"
_LONGEST_WRITE_SECONDS = 24 * 3600
# Inside `all_or_nothing`: each path's new content, or None if it is to go.
_held_back: ContextVar[dict[Path, Path | None] | None] = ContextVar("held_back", default=None)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same ending, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ending = "".join(path.suffixes[-2:])
    writer = f"-{os.getpid()}{_THIS_HOST}"
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:12]}{writer}{ending}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        _change(path, partial)
    except BaseException as error:
        if partial.exists():
            partial.unlink()
        # A failed write, as on a full disk, names no file by itself.
        if isinstance(error, OSError) and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise


def remove(path: Path) -> None:
    _change(path, None)


def _change(path: Path, partial: Path | None) -> None:
    if (changes := _held_back.get()) is not None:
        if earlier := changes.get(path):
            earlier.unlink()
        changes[path] = partial
    elif partial:
        partial.replace(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def all_or_nothing(approve: Callable[[list[Path]], None]) -> Iterator[None]:
    """Hold back every write and removal of this module until the block ends well.

    `approve` gets their paths, and may raise to call them all off. They are made in their order.
    """
    changes: dict[Path, Path | None] = {}
    try:
        token = _held_back.set(changes)
        try:
            yield
        finally:
            _held_back.reset(token)
        approve(list(changes))
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
        try:
            for path, partial in changes.items():
                _change(path, partial)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    finally:
        for partial in filter(None, changes.values()):
            if partial.exists():
                partial.unlink()


def clear_abandoned(folder: Path) -> None:
    """Delete what killed jobs left half written. Only for the holder of the folder's lock."""
    _clear(folder.rglob(f"{PARTIAL_PREFIX}*"), lambda _: False)


def clear_orphans(folder: Path) -> None:
    """The same, at the top of a folder in which other jobs may be writing."""
    _clear(folder.glob(f"{PARTIAL_PREFIX}*"), _has_living_writer)


def _clear(partials: Iterable[Path], in_use: Callable[[Path], bool]) -> None:
    """Some network file systems lock within one host only, so another host's file must be old."""
    for path in partials:
        with suppress(FileNotFoundError):
            from_elsewhere = "@" in path.name and _THIS_HOST not in path.name
            is_old = time.time() - path.stat().st_mtime > _LONGEST_WRITE_SECONDS
            if is_old or not (from_elsewhere or in_use(path)):
                path.unlink()


def _has_living_writer(partial: Path) -> bool:
    writer = re.search(r"[0-9a-f]{12}-(\d{1,9})@", partial.name)
    return bool(writer and int(writer[1]) != os.getpid() and psutil.pid_exists(int(writer[1])))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)


def write_json(path: Path, content: object) -> None:
    encoded = msgspec.json.format(msgspec.json.encode(content, enc_hook=_plain), indent=2)
    write_text(path, encoded.decode() + "\n")
