"""What people read: progress, and the per-query table."""

import csv
import io

import pyarrow as pa
import pytest

from reid_core.config.evaluate import EvaluateSettings
from reid_core.evaluation.per_query import QueryScores
from reid_core.evaluation.summary import summarize
from reid_core.evaluation.tables import write_query_scores
from reid_core.progress import Progress
from reid_core.retrieval.rankings_file import Rankings

LISTS = dict.fromkeys(["plain", "reranked"], pa.table({"match_ranks": [[], [2, 4]]}))
SCORES, _ = summarize(Rankings(LISTS, {"name": "single-camera"}), EvaluateSettings(), None)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_the_rate_and_the_time_left(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    with Progress("train", 128, done=64) as progress:
        progress.advance(64, "loss 1.5")
    shown = stream.getvalue()
    assert ("\r" in shown) == terminal
    assert all(part in shown for part in ("128/128", "images/s", "00:00", "loss 1.5"))


def test_query_scores_leave_out_skipped_queries_and_hold_no_formula(tmp_path):
    query = pa.table({"path": ["a", "=1+1,é"], "identity": ["a", "@b"], "camera": ["1", "2"]})
    write_query_scores(tmp_path / "queries.csv", SCORES, query)
    [_, row] = csv.reader((tmp_path / "queries.csv").read_text("utf-8").splitlines())
    assert row == ["'=1+1,é", "'@b", "2", *["50.0", "50.0", "2"] * 2]
    assert QueryScores.parse((tmp_path / "queries.csv").read_bytes()).paths == ["=1+1,é"]
