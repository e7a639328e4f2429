"""A commit's model and its calibration, from DVC's cache or remote."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException

from flows.history.revisions import Revision
from flows.pipeline import Pipeline
from flows.repository import without_credentials
from reid_core.errors import BadInput
from tasks.stage import paths


@contextmanager
def model_at(revision: Revision, model: Path) -> Iterator[Path]:
    """A temporary copy. The workspace stays as it is."""
    logging.getLogger("dvc").setLevel(logging.CRITICAL)
    root = revision.repository.root
    # Today's remotes, since the commit may be older than they are.
    settings = Pipeline.read(root).settings
    remotes = {key: settings.get(key, {}) for key in ("core", "remote")}
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, f"model{model.suffix}")
        try:
            files = DVCFileSystem(str(root), rev=revision.commit, config=remotes)
            files.get(model.as_posix(), str(copy), recursive=True)
            if not copy.exists():
                raise FileNotFoundError
        except (OSError, DvcException) as error:
            raise BadInput(
                f"DVC cannot get {model} of {revision.name} "
                f"({without_credentials(str(error)) or 'it is missing'}). It must be recorded in "
                "that commit's dvc.lock, and lie in DVC's cache or on its remote."
            ) from error
        with suppress(OSError, DvcException):  # a model can do without
            files.get(str(paths.CALIBRATION), f"{scratch}/{paths.CALIBRATION.name}", recursive=True)
        yield copy
