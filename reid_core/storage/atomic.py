"""Writing that is safe from a kill, a power cut and another process."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reid_core.progress import say


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path beside `target`; the file or folder made there replaces it on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    _remove(partial)
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())
        if target.is_dir():
            shutil.rmtree(target)
        partial.replace(target)
    finally:
        _remove(partial)


def write_atomically(target: Path, content: bytes) -> None:
    """Replace a file's contents, or else leave it as it was."""
    with atomically(target) as partial:
        partial.write_bytes(content)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def exclusively(lock_file: Path, activity: str) -> Iterator[None]:
    """Hold a lock that the system frees if this process dies, after waiting for any holder."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not lock_file.exists():
            lock_file.touch()  # filelock may take a file that cannot be made for one that is held
        say(f"Waiting for another process that is {activity} (it holds {lock_file})")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
