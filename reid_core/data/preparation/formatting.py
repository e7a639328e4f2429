"""A dataset's report in words, the same from prepare and from `reid check`."""

from collections.abc import Iterator

from reid_core.data.preparation.dataset_report import DatasetReport
from reid_core.errors import BadInput, bullets
from reid_core.progress import say


def findings(report: DatasetReport) -> Iterator[str]:
    """Yield the lines that describe a source."""
    if report.layout is None:
        return
    yield f"Layout: {report.layout}" + (f" ({report.benchmark})" if report.benchmark else "")
    for split, counts in report.description()["splits"].items():
        line = "{images:,} images, {identities:,} identities, {cameras:,} cameras".format(**counts)
        if "tracks" in counts:
            line += f", {counts['tracks']:,} tracks without an identity"
        if counts["distractors"]:
            line += f", {counts['distractors']:,} distractors"
        if counts["identities"]:
            spread = counts["images_per_identity"]
            line += "; {min} to {max} images each, median {median}".format(**spread)
        yield f"  {split + ':':<9}{line}"
    yield from _example(report)
    if protocol := report.protocol:
        total = len(report.splits["query"])
        yield f"{protocol.scorable:,} of {total:,} queries can be scored ({protocol.name} protocol)"
    yield from (f"Left out: {count:,} {reason}" for reason, count in report.dropped.items())
    yield from (f"Skipped {path}: {cause}" for path, cause in report.skipped.items())
    yield from (f"Note: {note}" for note in report.notes)


def _example(report: DatasetReport) -> Iterator[str]:
    """Yield one image's labels, so that a misread pattern or column shows at a glance."""
    for row in (report.splits["query"] or report.splits["train"]).slice(0, 1).to_pylist():
        names = ("identity", "camera", "tracklet", "frame")
        labels = ", ".join(f"{name} {row[name]}" for name in names if row[name] is not None)
        yield f"For example, {row['path']} is {labels}"


def announce(report: DatasetReport) -> None:
    """Say what the source holds, and then refuse it if it has problems."""
    for line in findings(report):
        say(line)
    if report.problems:
        raise refusal(report)


def refusal(report: DatasetReport) -> BadInput:
    """Return the error that lists a source's problems."""
    if len(report.problems) == 1:
        return BadInput(report.problems[0])
    count = len(report.problems)
    return BadInput(f"The source has {count:,} problems:{bullets(report.problems, most=count)}")
