"""A survey in words, the same from prepare and from `reid check`."""

from collections.abc import Iterator

from reid_core.data.preparation.survey import Survey
from reid_core.errors import BadInput, bullets


def findings(survey: Survey) -> Iterator[str]:
    if survey.layout is None:
        return
    yield f"Layout: {survey.layout}" + (f" ({survey.benchmark})" if survey.benchmark else "")
    for split, counts in survey.description()["splits"].items():
        line = "{images:,} images, {identities:,} identities, {cameras:,} cameras".format(**counts)
        if counts["distractors"]:
            line += f", {counts['distractors']:,} distractors"
        if counts["identities"]:
            spread = counts["images_per_identity"]
            line += "; {min} to {max} images each, median {median}".format(**spread)
        yield f"  {split + ':':<9}{line}"
    yield from _example(survey)
    if protocol := survey.protocol:
        total = len(survey.splits["query"])
        yield f"{protocol.scorable:,} of {total:,} queries can be scored ({protocol.name} protocol)"
    yield from (f"Left out: {count:,} {reason}" for reason, count in survey.dropped.items())
    yield from (f"Skipped {path}: {cause}" for path, cause in survey.skipped.items())
    yield from (f"Note: {note}" for note in survey.notes)


def _example(survey: Survey) -> Iterator[str]:
    """So that a pattern or a column that was misread shows at a glance."""
    for row in survey.splits["query"].slice(0, 1).to_pylist():
        names = ("identity", "camera", "tracklet", "frame")
        labels = ", ".join(f"{name} {row[name]}" for name in names if row[name] is not None)
        yield f"For example, {row['path']} is {labels}"


def refusal(survey: Survey) -> BadInput:
    if len(survey.problems) == 1:
        return BadInput(survey.problems[0])
    count = len(survey.problems)
    return BadInput(f"The source has {count:,} problems:{bullets(survey.problems, most=count)}")
