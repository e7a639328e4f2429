"""A model as one ONNX graph, kept only if ONNX Runtime gives torch's vectors."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reid_core.data.images import decode_resized
from reid_core.data.normalization import IMAGENET
from reid_core.data.sources.drawing import Camera, Person, photograph
from reid_core.errors import BadInput
from reid_core.evaluation.calibration import calibration_beside
from reid_core.inference.onnx_runner import CALIBRATION_KEY, ONNX_FORMAT, STAMP_KEY, OnnxRunner
from reid_core.inference.runner import Pixels
from reid_core.models.network import Network
from reid_core.models.store import load_model
from reid_core.storage.outputs import check_output, saving

OPSET = 18
MIN_COSINE = 0.9999
CHECKED_BATCHES = (1, 7)
RESIZE_RULE = (
    "Stretch the whole RGB crop to height x width, without keeping its aspect, by Pillow's "
    "Image.resize with BICUBIC, which antialiases. OpenCV's resize gives slightly other pixels."
)


class CannotExport(BadInput):
    """A network that ONNX Runtime cannot run as torch does."""


class Descriptor(nn.Module):
    def __init__(self, network: Network, float_input: bool) -> None:
        super().__init__()
        self.network, self._float_input = network, float_input

    def forward(self, images: Tensor) -> Tensor:
        if not self._float_input:
            images = self.network.normalize(images)
        elif (ours := self.network.normalization) != IMAGENET:  # trackers always feed ImageNet's
            given_mean, given_std, mean, std = (
                torch.tensor(values)[:, None, None]
                for values in (IMAGENET.mean, IMAGENET.std, ours.mean, ours.std)
            )
            images = (images * given_std + given_mean - mean) / std
        return self.network.embed_normalized(images)[0]


def export_onnx(folder: Path, out: Path, float_input: bool) -> float:
    """Write the graph, and return the least cosine between its vectors and torch's."""
    check_output(out, "a model that `reid export` wrote", _is_our_graph)
    network, description = load_model(folder)
    size = network.architecture.height, network.architecture.width
    crops = sample_crops(max(CHECKED_BATCHES), *size)
    with torch.no_grad():
        expected = network.embed(torch.from_numpy(crops))[0].numpy()
    graph = _graph(network, torch.from_numpy(crops[:2]), float_input)
    about = {
        "model": description["fingerprint"],
        "input": "float32 NCHW, as (x/255 - mean)/std" if float_input else "uint8 NHWC",
        "output": "the fused descriptor, of length 1: a dot product is the cosine",
        "height": size[0],
        "width": size[1],
        "preprocessing": (IMAGENET if float_input else network.normalization).preprocessing(),
        "resize": RESIZE_RULE,
    }
    graph.metadata_props.add(key=STAMP_KEY, value=ONNX_FORMAT.encode(about))
    if calibration := calibration_beside(folder, description["fingerprint"]):
        graph.metadata_props.add(key=CALIBRATION_KEY, value=calibration.encode())
    with saving(out) as partial:
        partial.write_bytes(graph.SerializeToString())
        try:
            runner = OnnxRunner(partial)
            found = [runner.run([crops[:count]]) for count in CHECKED_BATCHES]
        except BadInput as error:
            raise _unsupported(network, error.__cause__ or error) from error
        cosine = float(
            np.min([np.vecdot(vectors, expected[: len(vectors)]).min() for vectors in found])
        )
        if not cosine >= MIN_COSINE:
            raise _unsupported(
                network, f"ONNX Runtime agrees with torch only to a cosine of {cosine:.6f}"
            )
    return cosine


def _is_our_graph(file: Path) -> bool:
    import onnx

    try:
        entries = onnx.load(file, load_external_data=False).metadata_props
    except Exception:  # protobuf's versions raise different errors on other files
        return False
    return any(entry.key == STAMP_KEY for entry in entries)


def _graph(network: Network, pixels: Tensor, float_input: bool) -> Any:
    example = network.normalize(pixels).contiguous() if float_input else pixels
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's, about its own insides
            program = torch.onnx.export(
                Descriptor(network, float_input).eval(),
                (example,),
                input_names=["images"],
                output_names=["embeddings"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _unsupported(network, error.__cause__ or error) from error
    assert program is not None
    graph: Any = program.model_proto
    parts = graph.graph
    # The exporter notes stack traces, with this machine's paths, on every part.
    for part in (graph, parts, *parts.node, *parts.input, *parts.output, *parts.value_info):
        del part.metadata_props[:]
    return graph


def _unsupported(network: Network, cause: object) -> CannotExport:
    return CannotExport(
        f"This {network.architecture.backbone} model cannot be exported, and no file was written: "
        f"{str(cause).strip().splitlines()[0]}. Use its folder, or train another backbone."
    )


def sample_crops(count: int, height: int, width: int) -> Pixels:
    """Return a few drawn people, on which to try a model."""
    rng = np.random.default_rng(0)
    shots = [photograph(Person.random(rng), Camera.random(rng), [n]) for n in range(count)]
    return decode_resized(shots, height, width, workers=1)
