"""Locks between processes, which the system frees when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from reid_core.progress import say


@contextmanager
def exclusively(lock_file: Path, activity: str) -> Iterator[None]:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is {activity} (it holds {lock_file})")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
