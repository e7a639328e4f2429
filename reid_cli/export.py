"""`reid export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from reid_cli.model_choice import Rev, model_place
from reid_core.errors import BadInput


def export(
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    model: Annotated[
        Path | None, Option(help="A model folder; by default the workspace's.")
    ] = None,
    rev: Rev = None,
    float_input: Annotated[
        bool, Option("--float-input", help="Take normalised float NCHW, as trackers feed it.")
    ] = False,
) -> None:
    """Write the model as one ONNX graph, from uint8 RGB crops to unit descriptors."""
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise BadInput(f"--out is {out}. Name a file that ends in .onnx.")
    with model_place(model, rev) as folder:
        if not folder.is_dir():
            raise BadInput(f"{model} is no model folder. Name one that has a model.json.")
        from reid_core.inference.export import export_onnx

        cosine = export_onnx(folder, out, float_input)
    print(f"Wrote {out}. ONNX Runtime agrees with torch to a cosine of {cosine:.6f}.")
