"""What the stages write, and how they refuse."""

import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.workspace import tripwire


def test_features_follow_the_schema_and_reid_score_agrees(finished):
    features = pq.read_table(finished / "artifacts/features")
    assert set(features.column_names) == {
        *("path", "split", "identity", "camera", "tracklet", "frame", "content_hash"),
        *("embedding", "embedding_branch1", "embedding_branch2"),
    }
    assert features["split"].to_pylist() == ["query"] * 4 + ["gallery"] * 14
    assert np.linalg.norm(features["embedding"].to_pylist(), axis=1) == pytest.approx(1)
    output = finished.run(
        "reid", "score", "artifacts/features", "--rerank", "--camera-centred", "--roc", "--json"
    ).output
    scored, metrics = json.loads(output[output.index("{") :]), finished.metrics()
    assert list(metrics) == [
        "plain",
        "reranked",
        "camera_centred",
        "branch1",
        "branch2",
        "roc",
        "queries",
        "protocol",
    ]
    assert scored == {name: metrics[name] for name in metrics if "branch" not in name}


def test_the_tables_agree_with_the_metrics(finished):
    def rows(name):
        return list(csv.DictReader((finished / f"metrics/{name}.csv").read_text().splitlines()))

    plain = finished.metrics()["plain"]
    mean_ap = np.mean([float(row["plain_ap"]) for row in rows("queries")])
    assert mean_ap == pytest.approx(plain["mAP"], abs=1e-3)
    cmc = [float(row["plain"]) for row in rows("cmc")]
    assert (len(cmc), cmc[0], cmc[4], cmc[-1]) == (50, plain["rank1"], plain["rank5"], 100)
    assert [int(row["step"]) for row in rows("train")] == list(range(1, 13))


def test_a_single_branch_runs_through(workspace):
    workspace.use_tiny({"model.branches": 1, "loss.itm": "false", "loss.cross_entropy": 1})
    workspace.repro()
    rankings = ["plain", "reranked", "camera_centred"]
    assert list(workspace.metrics()) == [*rankings, "roc", "queries", "protocol"]


@pytest.mark.parametrize(
    ("stage", "old", "new", "advice"),
    [
        ("prepare", "source: data/market", "source: gone", "gone does not exist"),
        ("validate", "\nreport:", "\nreprot:", "Did you mean report"),
        ("prepare", "workers: null", "workers: 0", "runtime.workers is 0"),
        ("rerank", "k1:", "k_1:", "Did you mean rerank.k1"),
        ("train", "identities_per_batch: 4", "identities_per_batch: 9", "needs 9 identities"),
        ("train", "keep: last", "keep: best", "data.val_fraction"),
        ("train", "lr: 0.003", "lr: 1e30", "not finite"),
        ("train", "pretrained: false", "pretrained: true", "model.init_from to that local file"),
    ],
)
def test_bad_input_exits_65_and_loses_nothing(workspace, finished, stage, old, new, advice):
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace(old, new))
    no_downloads = {"HF_HOME": str(workspace / "empty"), "HF_HUB_CACHE": str(workspace / "empty")}
    outcome = workspace.run("python", "-m", f"tasks.{stage}", check=False, env=no_downloads)
    assert outcome.status == 65
    assert advice in outcome.output
    assert "Traceback" not in outcome.output
    assert workspace.weights() == finished.weights()
    assert not list(workspace.root.rglob("*.partial"))


@pytest.mark.parametrize("stage", ["validate", "prepare"])
def test_ctrl_c_ends_a_stage_without_a_traceback(workspace, stage):
    wire = tripwire(f"tasks.{stage}", "open", "params.yaml", "os.kill(os.getpid(), 2)")
    outcome = workspace.run("python", "-m", f"tasks.{stage}", check=False, env=wire)
    assert (outcome.status, outcome.output) == (130, "")
