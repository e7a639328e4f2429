"""The one rule for every file that a user asks for.

It replaces only a file of its own kind that this package made, and never lies in a stage's output.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reid_core.errors import BadInput
from reid_core.storage.atomic import atomically, exclusively
from reid_core.storage.yaml_file import read_yaml


def check_output(path: Path, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Refuse `path` unless it is free, empty, or a file of this `kind`."""
    check_outside_stages(path)
    with writing(path):
        if path.exists() and not (
            path.is_file() and (not path.stat().st_size or is_that_kind(path))
        ):
            raise BadInput(f"{path} exists, and is not {kind}. Name another file, or delete it.")


def check_outside_stages(path: Path) -> None:
    """Refuse a path within a stage's output, which DVC would delete."""
    for place in {path.absolute(), path.resolve()}:
        for folder in place.parents:
            for stage, output in stage_outputs(folder):
                if place.is_relative_to(folder / output):
                    raise BadInput(
                        f"{path} lies in {output}, which DVC deletes when it runs {stage}. "
                        "Name a place outside it."
                    )


def stage_outputs(folder: Path) -> list[tuple[str, str]]:
    """Return each stage of the folder's dvc.yaml, if it has one, with each of its outputs."""
    with suppress(BadInput, AttributeError, TypeError):  # there is none that DVC could run
        return [
            (name, output if isinstance(output, str) else next(iter(output)))
            for name, stage in read_yaml(folder / "dvc.yaml").get("stages", {}).items()
            for kind in ("outs", "metrics", "plots")
            for output in stage.get(kind, [])
        ]
    return []


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn a failure to write a file that the user has named into a message."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise BadInput(f"Cannot write {target} ({cause}). Name another place.") from error


@contextmanager
def saving(target: Path) -> Iterator[Path]:
    """Yield where to write what then replaces a file that the user has named, through any link."""
    with writing(target), atomically(target.resolve()) as partial:
        yield partial


@contextmanager
def updating(target: Path) -> Iterator[Path]:
    """Yield the real path of a file that the user has named, while no other process writes it."""
    path = target.resolve()
    with writing(path), exclusively(path.with_name(f".{path.name}.lock"), f"writing {path}"):
        yield path
