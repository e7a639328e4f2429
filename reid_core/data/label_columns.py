"""Label columns of other people's tables."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reid_core.errors import BadInput

UNKNOWN = -1
ABBREVIATIONS = {"camera": "cam", "tracklet": "track"}


def check_lookalikes(names: Sequence[str], optional: Iterable[str], origin: object) -> None:
    """A camera, tracklet or split column passed over in silence would raise every score."""
    for wanted in set(optional) - set(names):
        for name in names:
            plain = "".join(filter(str.isalpha, name.lower()))
            stem = plain.removesuffix("id").removesuffix("name").removesuffix("s")
            if stem in (wanted, ABBREVIATIONS.get(wanted)):
                raise BadInput(
                    f"{origin} has a column `{name}` but none called `{wanted}`. "
                    f"Rename it to `{wanted}`, or remove it to go without."
                )


def as_text(table: pa.Table, name: str, origin: object) -> pa.Array:
    """All null if the table lacks the column."""
    if name not in table.column_names:
        return pa.nulls(len(table), pa.string())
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


def label_codes(column: pa.ChunkedArray) -> NDArray[np.intp]:
    """Equal values get equal numbers, counting from 0; nulls get UNKNOWN."""
    codes = column.combine_chunks().dictionary_encode().indices.fill_null(UNKNOWN)
    return np.asarray(codes, np.intp)
