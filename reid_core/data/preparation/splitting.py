"""Giving a split to each image that has none.

A person's side follows from a hash of the seed and their name alone, so adding people later moves
nobody across the line.
"""

import hashlib
from collections import defaultdict

import numpy as np
import pyarrow as pa

from reid_core.config.data import DataSettings
from reid_core.data.label_columns import with_column
from reid_core.data.protocol import Protocol
from reid_core.data.sources.samples import Listing, Sample


def assign_splits(table: pa.Table, settings: DataSettings) -> pa.Table:
    """Put every row into train, val, query or gallery."""
    splits, people = table["split"].to_pylist(), table["identity"].to_pylist()
    if len(table) and not any(splits):
        sequences = table["sequence"].to_pylist()
        by_sequence = len(set(sequences)) > 1
        groups = sequences if by_sequence else people
        tested = _tested_groups(set(groups) - {None}, settings, keep_both_sides=by_sequence)
        splits = ["test" if group is None or group in tested else "train" for group in groups]
    if settings.train_split_only:
        return assign_splits(*_without_test_set(table, splits, settings))
    trained = {person for person, split in zip(people, splits, strict=True) if split == "train"}
    held_out = {
        name for name in trained - {None} if _draw(settings, "val", name) < settings.val_fraction
    }
    has_queries = "query" in splits
    test_rows = [row for row, split in enumerate(splits) if split == "test"]
    queries = set() if has_queries or not test_rows else _queries(table, test_rows, settings)
    for row, split in enumerate(splits):
        if split == "test":
            splits[row] = "query" if row in queries else "gallery"
        elif split == "train" and people[row] in held_out:
            splits[row] = "val"
    return _with_splits(table, splits)


def _without_test_set(
    table: pa.Table, splits: list[str], settings: DataSettings
) -> tuple[pa.Table, DataSettings]:
    """Drop the test images, and put some training people in their place."""
    people = table["identity"].to_pylist()
    rows = [row for row, split in enumerate(splits) if split in ("train", "val")]
    for row in rows:
        is_drawn = people[row] and _draw(settings, "tune", people[row]) < settings.test_fraction
        if splits[row] == "train" and is_drawn:
            splits[row] = "test"
    kept = _with_splits(table, splits).take(pa.array(rows, pa.int64()))
    return kept, settings.model_copy(update={"train_split_only": False})


def _with_splits(table: pa.Table, splits: list[str]) -> pa.Table:
    return with_column(table, "split", pa.array(splits, pa.string()))


def sample_identities(listing: Listing, settings: DataSettings) -> None:
    """Keep `data.identity_fraction` of the people, and of the distractors."""
    count = len(listing.samples)
    if settings.identity_fraction < 1:
        listing.samples = [
            sample
            for sample in listing.samples
            if _draw(settings, "keep", _unit(sample)) < settings.identity_fraction
        ]
    listing.dropped["images outside data.identity_fraction"] = count - len(listing.samples)


def _unit(sample: Sample) -> str:
    """Return the name of what is kept or left out as a whole: a person, a track or an image."""
    is_a_track = sample.split == "train" and sample.tracklet
    return sample.identity or (f"{sample.camera}/{sample.tracklet}" if is_a_track else sample.path)


def _draw(settings: DataSettings, purpose: str, name: str) -> float:
    digest = hashlib.sha256(f"{settings.seed}/{purpose}/{name}".encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53


def _tested_groups(groups: set[str], settings: DataSettings, keep_both_sides: bool) -> set[str]:
    draws = {group: _draw(settings, "test", group) for group in groups}
    tested = {group for group, draw in draws.items() if draw < settings.test_fraction}
    if keep_both_sides and settings.test_fraction < 1:  # a few sequences often all fall on one
        tested.add(min(draws, key=draws.__getitem__))
        tested.discard(max(draws, key=draws.__getitem__))
    return tested


def _queries(table: pa.Table, rows: list[int], settings: DataSettings) -> set[int]:
    """One for each camera, or else tracklet, of a person, as long as every query keeps a match."""
    test = table.take(rows)
    # The least gap, so that evaluate.min_frame_gap changes no split and retrains nothing.
    protocol = Protocol(test, None, min_frame_gap=1)
    views = test["camera" if protocol.is_cross_camera else "tracklet"].to_pylist()
    frames, paths = test["frame"].to_pylist(), test["path"].to_pylist()
    candidates: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    people = test["identity"].to_pylist()
    # A track's first frame has the farthest matches.
    order = sorted(
        range(len(test)), key=lambda i: (frames[i] or 0, _draw(settings, "query", paths[i]))
    )
    for index in order:
        if people[index] is not None:
            candidates[people[index]].setdefault(views[index], index)
    chosen = (_choose(list(by_view.values()), protocol) for by_view in candidates.values())
    return {rows[index] for queries in chosen for index in queries}


def _choose(candidates: list[int], protocol: Protocol) -> list[int]:
    """Take each of one person's candidates in turn, unless a query would be left without a match.

    Each query holds on to the match that would be taken last, and looks again only if that goes.
    """
    if len(candidates) == 1:
        return candidates if len(protocol.of_query(candidates[0])[0]) else []
    turns = np.full(protocol.gallery_size, len(candidates))  # -1 once an image is a query
    turns[candidates] = np.arange(len(candidates))
    holders: defaultdict[int, list[int]] = defaultdict(list)
    queries = []
    for candidate in candidates:
        turns[candidate], moves = -1, {}
        for query in (candidate, *holders[candidate]):
            matches = protocol.of_query(query)[0]
            if not len(matches) or turns[matches].max() < 0:
                turns[candidate] = len(candidates)
                break
            moves[query] = int(matches[turns[matches].argmax()])
        else:
            queries.append(candidate)
            for query, match in moves.items():
                holders[match].append(query)
    return queries
