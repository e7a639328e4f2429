"""Label columns of other people's tables, and the slips in them that would raise a score."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from reid_core.errors import BadInput

NAME_COLUMNS = ("identity", "camera", "tracklet")
_ENDING = "s?(id|idx|index|name|no|num|number|label)?s?"
# Each is matched against a column's name in lower case, with its words parted by spaces.
LOOKALIKES = {
    "identity": r"(person|pid|identities|subject) ?(id|name|no|num|number|label)?s?|ids?|labels?",
    "camera": rf"(.* )?[gq]?(cam|camera|cid){_ENDING}( .*)?",
    "tracklet": rf"(.* )?(track|tracker|tracklet|tid|seq|sequence){_ENDING}( .*)?",
    "frame": rf"frame ?{_ENDING}",
    "split": rf"split ?{_ENDING}",
}


def check_lookalikes(names: Sequence[str], absent: Collection[str], origin: object) -> None:
    """Refuse a column that seems to hold one of the `absent` labels under another name."""
    for name in names:
        words = " ".join(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
        for wanted in LOOKALIKES.keys() & absent:
            if re.fullmatch(LOOKALIKES[wanted], words):
                raise BadInput(
                    f"{origin} has a column `{name}` but none called `{wanted}`. "
                    f"Rename it to `{wanted}`, or remove it to go without."
                )


def unused_columns_note(names: Sequence[str], origin: object) -> str:
    return f"These columns of {origin} are not used: {', '.join(names)}."


def folded(label: str) -> str:
    """Return what is left of a label without its case and its kinds of space."""
    visible = re.sub("[\u200b\u2060\ufeff]", "", unicodedata.normalize("NFKC", label))
    return " ".join(visible.casefold().split())


def spelling_problems(labels: pa.Table) -> Iterator[str]:
    """Yield a message for each label that differs from another only in case or kind of space."""
    for column in NAME_COLUMNS:
        yield from clashing_spellings(column, labels[column].drop_null().unique().to_pylist())


def clashing_spellings(column: str, labels: Iterable[str]) -> Iterator[str]:
    """Do what `spelling_problems` does, for one column's labels."""
    first_spellings: dict[str, str] = {}
    for label in labels:
        if (first := first_spellings.setdefault(folded(label), label)) != label:
            yield (
                f"The {column} labels {first!r} and {label!r} differ only in case or spacing. "
                "Spell them alike, or give them different names."
            )


def as_text(table: pa.Table, name: str, origin: object) -> pa.Array:
    """Return a column of text or whole numbers as text."""
    column = table[name].combine_chunks()
    try:
        if pa.types.is_floating(column.type):  # as pandas stores whole numbers with gaps
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
        if name == "content_hash" and "binary" in str(column.type):
            column = pa.array([value and value.hex() for value in column.to_pylist()])
        return column.cast(pa.string())
    except pa.ArrowException as error:
        raise BadInput(
            f"`{name}` in {origin} cannot be read as labels ({error}). "
            "Store it as text or whole numbers."
        ) from error


def with_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    """Return the table with one of its columns replaced."""
    return table.set_column(table.column_names.index(name), name, column)
