"""Many small files, kept for a while in one."""

import os
import threading
from collections.abc import Iterator
from typing import IO

import pyarrow as pa


class Spool:
    """Holds images' bytes on disk until they are wanted. Without a file, drops them."""

    def __init__(self, file: IO[bytes] | None) -> None:
        self._file, self._lock, self._end = file, threading.Lock(), 0

    def add(self, content: bytes) -> int:
        """Append the bytes, and return their offset."""
        with self._lock:
            offset, self._end = self._end, self._end + len(content)
            if self._file:
                self._file.write(content)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        assert self._file
        self._file.flush()
        return os.pread(self._file.fileno(), size, offset)

    def contents(self, rows: pa.Table | pa.RecordBatch) -> Iterator[bytes]:
        """Return the bytes of each row, which has an `offset` and a `size`."""
        return map(self.read, rows["offset"].to_pylist(), rows["size"].to_pylist())
