import json
import shutil
from pathlib import Path

import numpy as np
import safetensors.torch

from reid_core.api import Gallery, Model
from reid_core.config.rerank import RerankSettings
from reid_core.config.runtime import RuntimeSettings
from reid_core.data.dataset import Dataset
from reid_core.data.features import Features
from reid_core.retrieval.comparison import Comparison
from reid_core.retrieval.from_features import rank_features
from reid_core.retrieval.rankings_file import Rankings
from tests.released import fixed_weights

STORED = Path(__file__).with_name("format-1")


def test_its_model_finds_its_datasets_images_in_its_features(tmp_path):
    shutil.copy(STORED / "model.json", tmp_path)
    weights = fixed_weights(json.loads((STORED / "shapes.json").read_text()))
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    model = Model(tmp_path, precision="float32")
    [images] = Dataset(STORED / "dataset").batches("gallery", 99)
    results = Gallery(STORED / "features.parquet", model).search(
        model.embed(images["image"].to_pylist())
    )
    assert [own.matches[0].path for own in results] == images["path"].to_pylist()
    np.testing.assert_allclose([own.matches[0].similarity for own in results], 1, atol=1e-6)


def test_its_features_rank_as_they_did():
    comparison = Comparison(Features(STORED / "features.parquet"), 30)
    ours = rank_features(comparison, RerankSettings(), RuntimeSettings())
    for name, stored in Rankings.read(STORED / "rankings").lists.items():
        for column in ("top_rows", "match_rows", "match_ranks"):
            assert ours.lists[name][column].to_pylist() == stored[column].to_pylist()
