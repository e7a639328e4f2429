"""Reading each sample once: does it decode, and what is its hash."""

from collections import Counter
from collections.abc import Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from reid_core.config.data import DataSettings
from reid_core.data.dataset import LABEL_SCHEMA
from reid_core.data.images import UnreadableImage
from reid_core.data.label_columns import spelling_problems
from reid_core.data.preparation.verifying import Verify, verifier
from reid_core.data.sources.location import reading_threads
from reid_core.data.sources.samples import LeftOut, Listing, Sample
from reid_core.errors import BadInput, bullets, refuse_any
from reid_core.progress import Progress, say
from reid_core.storage.formats import content_hash
from reid_core.storage.spool import Spool

IMAGES_PER_TASK = 64
BYTES_HELD_PER_THREAD = 8 * 2**20
SAMPLE_COLUMNS = ("path", "split", "identity", "camera", "tracklet", "frame", "sequence")
LOADED_SCHEMA = pa.schema(
    [*LABEL_SCHEMA, ("sequence", pa.string()), ("offset", pa.int64()), ("size", pa.int64())]
)


@dataclass
class Loaded:
    table: pa.Table = field(default_factory=LOADED_SCHEMA.empty_table)
    unreadable: dict[str, str] = field(default_factory=dict)  # from path to cause
    dropped: Counter[str] = field(default_factory=Counter)


def load_samples(
    samples: list[Sample], spool: Spool, processes: int, threads: int, known: Container[str] = ()
) -> Loaded:
    """Read the samples in the order of their paths. Those with `known` hashes are not decoded."""
    samples = sorted(samples, key=lambda sample: (sample.path, sample.split or ""))
    tasks = [samples[at : at + IMAGES_PER_TASK] for at in range(0, len(samples), IMAGES_PER_TASK)]
    whole, tables = Loaded(), [LOADED_SCHEMA.empty_table()]
    with verifier(len(samples), processes) as verify, Progress("read", len(samples)) as progress:
        pool = ThreadPoolExecutor(threads)
        try:
            parts = pool.map(partial(_load, spool, verify, known), tasks)
            for task, part in zip(tasks, parts, strict=True):
                tables.append(part.table)
                whole.unreadable |= part.unreadable
                whole.dropped += part.dropped
                progress.advance(len(task))
        finally:
            pool.shutdown(cancel_futures=True)
    whole.table = pa.concat_tables(tables).combine_chunks()
    whole.unreadable = dict(sorted(whole.unreadable.items()))
    return whole


def _load(spool: Spool, verify: Verify, known: Container[str], samples: list[Sample]) -> Loaded:
    loaded, rows = Loaded(), []
    held: list[tuple[Sample, bytes]] = []
    for number, sample in enumerate(samples, 1):
        try:
            held.append((sample, sample.read()))
        except LeftOut as reason:
            loaded.dropped[str(reason)] += 1
        except (OSError, UnreadableImage) as error:
            loaded.unreadable[sample.path] = getattr(error, "strerror", None) or str(error)
        if (
            number < len(samples)
            and sum(len(content) for _, content in held) < BYTES_HELD_PER_THREAD
        ):
            continue
        hashes = [content_hash(content) for _, content in held]
        new = {
            key: content for key, (_, content) in zip(hashes, held, strict=True) if key not in known
        }
        faults = dict(zip(new, verify(list(new.values())) if new else [], strict=True))
        for (done, content), key in zip(held, hashes, strict=True):
            if fault := faults.get(key):
                loaded.unreadable[done.path] = fault
            else:
                row = {column: getattr(done, column) for column in SAMPLE_COLUMNS}
                row["content_hash"] = key
                rows.append(row | {"offset": spool.add(content), "size": len(content)})
        held.clear()
    loaded.table = pa.Table.from_pylist(rows, LOADED_SCHEMA)
    return loaded


def nothing_left(settings: DataSettings, dropped: Mapping[str, int]) -> str:
    """Return the message for a source of which every image was left out."""
    reasons = [f"Left out: {count:,} {reason}" for reason, count in dropped.items()]
    return f"{settings.source} holds no usable image.{bullets(reasons)}"


def load_or_refuse(
    listing: Listing,
    settings: DataSettings,
    spool: Spool,
    processes: int,
    known: Container[str] = (),
) -> pa.Table:
    """Return the usable samples and say what is left out, or refuse the source with its faults."""
    loaded = load_checked(listing, settings, spool, processes, known)
    if not len(loaded.table):
        raise BadInput(nothing_left(settings, loaded.dropped))
    for reason, count in loaded.dropped.items():
        say(f"Left out: {count:,} {reason}")
    return loaded.table


def load_checked(
    listing: Listing,
    settings: DataSettings,
    spool: Spool,
    processes: int,
    known: Container[str] = (),
) -> Loaded:
    """Do what `load_or_refuse` does, for a part of a source, of which nothing may be left."""
    threads = reading_threads(settings.source, processes)
    loaded = load_samples(listing.samples, spool, processes, threads, known)
    unreadable = [f"{path} cannot be read: {why}" for path, why in loaded.unreadable.items()]
    refuse_any([*listing.problems, *spelling_problems(loaded.table)], settings.source)
    if unreadable and not settings.skip_unreadable:
        raise BadInput(
            f"Replace these images, or add --set data.skip_unreadable=true:{bullets(unreadable)}"
        )
    for line in (*listing.notes, *(f"Skipped, as {line}" for line in unreadable)):
        say(line)
    loaded.dropped = listing.dropped + loaded.dropped
    return loaded
