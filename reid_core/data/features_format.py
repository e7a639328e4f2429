"""What the writer and the reader of features agree on."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reid_core.storage.formats import Format

FEATURES_FORMAT = Format("features", 1)
METADATA_KEY = b"reid"
EMBEDDING = "embedding"


def branch_column(number: int) -> str:
    return f"{EMBEDDING}_branch{number}"


def as_lists(vectors: NDArray[np.float32]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
