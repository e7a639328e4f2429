"""Where unfinished training lives, and when it may go.

DVC deletes a stage's outputs before it runs, and records them only after it exits. So checkpoints
lie outside the outputs, and the last one stays until dvc.lock shows the model that it became.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from reid_core.config.runtime import RuntimeSettings
from reid_core.errors import BadInput
from reid_core.storage.atomic import exclusively, write_atomically
from tasks.stage import paths
from tasks.stage.dvc_files import cache_folder, folder_hash, locked_stages

MODEL_HASH_FILE, ABOUT_FILE = "model-hash", "about.txt"
KEY_LENGTH = 32


@dataclass(frozen=True)
class SavedRun:
    key: str
    about: str
    size: int
    saved_at: float
    state: str


class Checkpoints:
    def __init__(self, runtime: RuntimeSettings, workspace: Path = Path()) -> None:
        self._workspace = workspace
        if runtime.checkpoint_dir:
            self.root = workspace / Path(runtime.checkpoint_dir).expanduser()
        else:
            self.root = cache_folder(workspace).parent / "reid-checkpoints"
        self.logs = self.root / "tensorboard"  # they outlive their runs, to be compared

    @contextmanager
    def claim(self, key: str, about: str) -> Iterator[Path]:
        """Lock and yield the folder of the run whose params, code and data hash to `key`."""
        folder = self.root / key[:KEY_LENGTH]
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot keep checkpoints in {self.root} ({error.strerror}). "
                "Set runtime.checkpoint_dir to a folder that you can write."
            ) from error
        with exclusively(folder.with_suffix(".lock"), "training this very run"):
            self.remove_recorded()
            folder.mkdir(exist_ok=True)
            (folder / ABOUT_FILE).write_text(about, encoding="utf-8", errors="replace")
            yield folder

    def mark_finished(self, folder: Path, model: Path) -> None:
        """Note the model's hash, so that the checkpoint can go once dvc.lock holds it."""
        files = {file.name: file.read_bytes() for file in model.iterdir()}
        write_atomically(folder / MODEL_HASH_FILE, folder_hash(files).encode())

    def remove_recorded(self) -> None:
        """Remove the finished runs whose model dvc.lock holds, unless they are claimed."""
        outputs = locked_stages(self._workspace).get("train", {}).get("outs", [])
        recorded = [out["md5"] for out in outputs if Path(out["path"]) == paths.MODEL]
        for mark in self.root.glob(f"*/{MODEL_HASH_FILE}"):
            with suppress(OSError):
                if mark.read_text(encoding="ascii") in recorded:
                    self.remove(mark.parent.name)

    def remove(self, key: str) -> bool:
        """Remove a run's folder unless it is training, and tell whether it was removed."""
        with suppress(Timeout), FileLock(self.root / f"{key}.lock", blocking=False):
            shutil.rmtree(self.root / key)
            return True
        return False

    def saved_runs(self) -> list[SavedRun]:
        """Return every run that has a folder here, the latest first."""
        folders = filter(Path.is_dir, self.root.glob("[0-9a-f]" * KEY_LENGTH))
        return sorted(map(_saved_run, folders), key=lambda run: -run.saved_at)


def _saved_run(folder: Path) -> SavedRun:
    state = "training"
    with suppress(Timeout, OSError), FileLock(folder.with_suffix(".lock"), blocking=False):
        state = "finished, not yet recorded" if (folder / MODEL_HASH_FILE).exists() else "stopped"
    about, checkpoint = folder / ABOUT_FILE, folder / "checkpoint.pt"
    status = (checkpoint if checkpoint.exists() else folder).stat()
    text = about.read_text(encoding="utf-8") if about.exists() else ""
    return SavedRun(folder.name, text, status.st_size, status.st_mtime, state)
