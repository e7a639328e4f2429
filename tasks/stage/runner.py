"""Running one stage: params and files in, files out, all or nothing."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn, TypeVar

from reid_core.config.runtime import RuntimeSettings
from reid_core.config.section import Section
from reid_core.errors import exit_on_known_errors
from reid_core.storage.atomic import atomically, exclusively
from tasks import USUAL_GC_THRESHOLD
from tasks.stage.inputs import Inputs

Settings = TypeVar("Settings", bound=Section)


class Stage:
    def __init__(self, inputs: Inputs, pending_outputs: ExitStack) -> None:
        self.inputs, self._pending_outputs = inputs, pending_outputs
        self.runtime = RuntimeSettings.parse(inputs.runtime, "runtime")

    def settings(self, section: str, kind: type[Settings]) -> Settings:
        """Return one of the sections that dvc.yaml declares for this stage."""
        return kind.parse(self.inputs.params[section], section)

    def output(self, path: Path) -> Path:
        """Return where to write what appears at `path` once the stage has succeeded."""
        return self._pending_outputs.enter_context(atomically(path))


def run_stage(name: str, work: Callable[[Stage], None]) -> None:
    """Run a stage, whose outputs appear only if it succeeds on unchanged inputs."""
    inputs = Inputs(name)
    # A stage whose DVC was killed may still be running, and writing to the same places.
    with exclusively(Path(f"artifacts/.{name}.lock"), f"running {name}"), ExitStack() as outputs:
        work(Stage(inputs, outputs))
        inputs.check_unchanged()


def main(name: str, work: Callable[[Stage], None]) -> NoReturn:
    """Run a stage as a process, and exit with its status."""
    gc.freeze()
    gc.set_threshold(*USUAL_GC_THRESHOLD)
    with exit_on_known_errors():
        run_stage(name, work)
    sys.stdout.flush()
    sys.stderr.flush()
    # Unloading torch takes most of a second, in which an edit would escape the check above.
    os._exit(0)
