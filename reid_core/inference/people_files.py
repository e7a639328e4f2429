"""What `reid link` writes: the table of people, and the page that shows them."""

from pathlib import Path

from reid_core.evaluation.linked_people import write_people
from reid_core.features.tracked import TrackedFeatures
from reid_core.html.page import render, save_page
from reid_core.html.people import shown_people
from reid_core.inference.stored_crops import StoredCrops, tell_of_lost
from reid_core.retrieval.linking import Links
from reid_core.storage.formats import file_fingerprint
from reid_core.storage.outputs import check_output, saving, writing


def check_people_output(file: Path) -> None:
    """Refuse a place that holds anything but an earlier table which nobody has corrected."""

    def is_as_written(_: Path) -> bool:
        record = _record(file)
        return record.is_file() and record.read_bytes() == file_fingerprint(file).encode()

    check_output(file, "a table just as `reid link` wrote it", is_as_written)


def save_people(file: Path, features: TrackedFeatures, links: Links) -> None:
    """Write the table, and beside it the hash by which an edit will show."""
    check_people_output(file)
    with saving(file) as partial:
        write_people(partial, features.names(), links)
    with writing(file):
        _record(file).write_bytes(file_fingerprint(file).encode())


def _record(file: Path) -> Path:
    return file.with_name(f".{file.name}.sha256")


def write_people_page(
    file: Path, source: Path, features: TrackedFeatures, links: Links, summary: str, table: Path
) -> None:
    """Write the page, with the pictures that can still be found."""

    def pictures(rows: list[int]) -> dict[int, bytes]:
        labels = features.labels.take(rows).to_pydict()
        hashes = labels["content_hash"]
        wanted = {path: key for path, key in zip(labels["path"], hashes, strict=True) if path}
        found = StoredCrops(source, features.made_from).thumbnails(wanted)
        tell_of_lost(sum(key not in found for key in wanted.values()))
        return {row: found[key] for row, key in zip(rows, hashes, strict=True) if key in found}

    shown = {"people": shown_people(features, links, pictures), "total": len(links.margins)}
    about = {"title": f"People in {source.name}", "summary": summary, "table": table.name}
    save_page(file, render("reid_core.inference", "people.html", **about, **shown))
