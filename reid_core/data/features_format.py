"""What the writer and the reader of features agree on."""

from reid_core.storage.formats import Format

FEATURES_FORMAT = Format("features", 1)
METADATA_KEY = b"reid"
EMBEDDING = "embedding"


def branch_column(number: int) -> str:
    return f"{EMBEDDING}_branch{number}"
