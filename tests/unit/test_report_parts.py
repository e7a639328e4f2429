"""The numbers and maps that only the report computes."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from reid_core.config.model import Architecture
from reid_core.config.recipes import RECIPES, apply_recipe, closest_recipe
from reid_core.data.features import Features
from reid_core.evaluation.scores import Scores
from reid_core.models.network import Network
from reid_core.report.attention import grad_cam
from reid_core.report.pairs import pair_statistics
from reid_core.report.ranked_lists import telling_queries
from reid_core.retrieval.comparison import Comparison
from tests.support import naive


@pytest.mark.parametrize("with_ties", [False, True])
def test_pair_statistics_equal_the_naive_ones(tmp_path, with_ties):
    rng, queries = np.random.default_rng(0), 20
    vectors = rng.normal(size=(100, 4))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if with_ties:
        vectors[60:] = vectors[20:60]
    people = [None if row > 90 else str(row % 7) for row in range(100)]
    cameras = rng.choice(["1", "2", "10"], 100).tolist()
    splits = ["query"] * queries + ["gallery"] * 80
    table = {"split": splits, "identity": people, "camera": cameras, "embedding": vectors.tolist()}
    pq.write_table(pa.table(table), tmp_path / "features.parquet")
    found = pair_statistics(Comparison(Features(tmp_path), 30), shown=3, block_size=7)

    distances = np.sqrt(naive.squared_distances(vectors))
    labels = list(zip(people, cameras, strict=True))
    pairs = [(q, g) for q in range(queries) for g in range(queries, 100) if labels[q] != labels[g]]
    same = {pair: distances[pair] for pair in pairs if people[pair[0]] == people[pair[1]]}
    other = {pair: distances[pair] for pair in pairs if pair not in same}
    for name, own in (("Same person", same), ("Different people", other)):
        assert np.array_equal(found.counts[name], np.histogram(list(own.values()), found.edges)[0])
    labelled = {pair: distance for pair, distance in other.items() if people[pair[1]]}
    for ours, theirs in (
        (found.closest_strangers[0], min(labelled, key=labelled.get)),
        (found.farthest_matches[0], max(same, key=same.get)),
    ):
        assert (ours.query, ours.gallery + queries) == theirs

    assert len(found.camera_scores) == 6
    for (one, another), score in found.camera_scores.items():
        rows = [row for row in range(queries) if cameras[row] == one]
        columns = [row for row in range(queries, 100) if cameras[row] == another]
        own = [[labels[row] for row in side] for side in (rows, columns)]
        assert score == pytest.approx(
            naive.metrics(distances[np.ix_(rows, columns)], *own)[0]["mAP"]
        )


def test_the_queries_that_are_shown():
    plain = Scores.of(pa.table({"match_ranks": [[], [1], [2], [10], [4]]}))
    reranked = Scores.of(pa.table({"match_ranks": [[], [5], [1], [10], [1]]}))
    groups = telling_queries(plain, reranked, count=2, seed=0)
    assert set(groups.pop("Random sample")) < {1, 2, 3, 4}
    assert list(groups.values()) == [[3, 4], [4, 2], [1]]


def test_grad_cam_marks_what_the_query_shares_with_its_match():
    network = Network(Architecture(backbone="test_resnet", height=32, width=32)).eval()
    # Branches whose maps are the colours themselves, and a neck that changes nothing.
    network.branches = torch.nn.ModuleList([torch.nn.AvgPool2d(16), torch.nn.AvgPool2d(8)])
    network.neck = torch.nn.Identity()
    query, red, blue = torch.zeros(3, 1, 32, 32, 3, dtype=torch.uint8)
    query[:, :16, :, 0] = query[:, 16:, :, 2] = red[..., 0] = blue[..., 2] = 255
    for match, rows in ((red, [1, 0]), (blue, [0, 1])):
        coarse, fine = grad_cam(network, query, match)
        assert coarse[0, :, 0].tolist() == pytest.approx(rows)
        assert fine.shape == (1, 4, 4)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_is_known_by_its_params(recipe):
    params = apply_recipe(recipe, {}, {"data.source": "data", "train.seed": 3})
    assert closest_recipe(params) == (recipe, [])
    params["train"]["epochs"] = 7
    assert closest_recipe(params) == (recipe, ["train.epochs"])
