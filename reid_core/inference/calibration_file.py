"""Finding the calibration that belongs to a model."""

from pathlib import Path

from reid_core.calibration.thresholds import FILE_NAME, Calibration
from reid_core.errors import BadInput


def read_calibration(file: Path) -> Calibration:
    try:
        return Calibration.decode(file.read_bytes(), file)
    except OSError as error:
        raise BadInput(f"Cannot read {file} ({error.strerror}). Name a {FILE_NAME}.") from error


def calibration_beside(folder: Path, fingerprint: str) -> Calibration | None:
    """In the model's folder, or where the pipeline leaves it. Another model's is passed over."""
    places = folder / FILE_NAME, folder.absolute().parent / "calibration" / FILE_NAME
    found = (read_calibration(file) for file in places if file.is_file())
    return next((own for own in found if own.model == fingerprint), None)
