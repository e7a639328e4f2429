"""Which model `embed`, `search`, `eval` and `export` use."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reid_cli.workspace import find_workspace, runtime_of, workspace_params
from reid_core.errors import BadInput
from tasks.stage import paths

if TYPE_CHECKING:
    from reid_core.inference.model import Model
    from reid_workspace.history.revisions import Revision

ModelPath = Annotated[
    Path | None,
    Option("--model", help="A model folder or an ONNX file; by default the workspace's."),
]
Rev = Annotated[
    str | None, Option(help="Take the model of this commit or experiment, through DVC.")
]
Pixels = Annotated[
    str | None,
    Option(help="What another toolkit's ONNX file takes: imagenet, 0-255, -1-1, 0-1, MEAN/STD."),
]
Size = Annotated[str | None, Option(help="Its HEIGHTxWIDTH, if free; by default 256x128.")]


@contextmanager
def model_place(
    named: Path | None, rev: str | None, allow_the_demos: bool = False
) -> Iterator[Path]:
    """Yield the path of the named model, or else of the workspace's or the revision's."""
    if named and not rev:
        yield named
        return
    from reid_workspace.history.revisions import Revision
    from reid_workspace.repository import Repository

    try:
        workspace = find_workspace()
    except BadInput as error:
        raise BadInput("This is no workspace. Name a model with --model, and no --rev.") from error
    revision = Revision.named(Repository(workspace), rev)
    with ExitStack() as stack:
        place = workspace / (named or paths.MODEL)
        if revision.commit:
            from reid_workspace.history.stored import model_at

            place = stack.enter_context(model_at(revision, named or paths.MODEL))
        elif not place.exists():
            raise BadInput(
                "This workspace has no model. Run `dvc repro` or `dvc pull`, or use --model."
            )
        if not (named or allow_the_demos) and _is_the_demos(place, revision):
            raise BadInput(
                "This model was trained on the demo's drawn people, and knows no real ones. Train "
                f"on real crops, or to try it all the same, add --model {paths.MODEL}."
            )
        yield place


def load_model(
    named: Path | None, rev: str | None, size: str | None = None, **options: Any
) -> "Model":
    """Load a model on the workspace's device, at its extract stage's precision."""
    from reid_core.config.extract import ExtractSettings
    from reid_core.inference.model import Model
    from reid_core.machine import keep_freed_memory

    keep_freed_memory()
    shape, params = parse_size(size), workspace_params()[1]
    extract = ExtractSettings.parse(params.get("extract", {}), "extract").model_dump()
    device = runtime_of(params).device
    with model_place(named, rev) as place:
        return Model(place, device=device, size=shape, **extract, **options)


def parse_size(text: str | None) -> tuple[int, int] | None:
    """Read HEIGHTxWIDTH."""
    if text is None:
        return None
    if not (size := re.fullmatch(r"([1-9][0-9]{0,3})[x×]([1-9][0-9]{0,3})", text)):
        raise BadInput(f"--size is {text}. Write HEIGHTxWIDTH, like 256x128.")
    return int(size[1]), int(size[2])


def _is_the_demos(model: Path, revision: "Revision") -> bool:
    from reid_core.data.sources.recognise import is_generator
    from tasks.stage.dvc_files import prepared_source

    with suppress(OSError, ValueError, KeyError, TypeError):
        recorded = json.loads((model / "model.json").read_bytes())["made_from"]["synthetic"]
        if recorded is not None:
            return bool(recorded)
    return is_generator(prepared_source(revision.locked))  # not every model records it
