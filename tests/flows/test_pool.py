"""Studies and embedding on a work pool: a real server, real workers, and S3 on loopback."""

import csv
import signal
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pyarrow.parquet as pq
import pytest
from prefect.states import Completed, Crashed, Failed

from flows.embed import BAD_INPUT_STATE, check_completed
from reid_core.api import BadInput, Gallery, Model, Unavailable
from reid_core.features.sharded import local_features
from tests.released import STORED
from tests.support.market import jpeg
from tests.support.models import found, refused
from tests.support.prefect_server import reid_up
from tests.support.workspace import TINY, Workspace, eventually, tripwire

SOON_LOST = {"REID_LOST_AFTER": "20"}
MODEL = STORED / "exported.onnx"


@pytest.fixture
def up(untrained, s3, tmp_path):
    """A server with a pool, for a workspace that is pushed and has a DVC remote."""
    origin = tmp_path / "origin.git"
    untrained.run("git", "init", "--bare", str(origin))
    untrained.run("git", "remote", "add", "origin", origin.as_uri())
    untrained.run("dvc", "remote", "add", "--default", "storage", f"s3://{s3.bucket}/dvc")
    untrained.commit()
    untrained.run("git", "push", "origin", "HEAD")
    with reid_up(untrained, SOON_LOST) as started:
        untrained.run("prefect", "work-pool", "create", "--type", "process", "reid")
        yield started


@contextmanager
def workers(up, homes, env=None):
    """Workers with nothing in common but the server, git and S3. They end by SIGKILL."""
    with ExitStack() as stack:
        for home in homes:
            home.mkdir()
            settings = {
                "PREFECT_API_URL": str(up.api.base_url),
                "PREFECT_WORKER_QUERY_SECONDS": "1",
            }
            process = Workspace(home).start(
                *("prefect", "worker", "start", "--pool", "reid", "--limit", "1"),
                env=settings | {"HOME": str(home)} | (env or {}),
            )
            stack.callback(kill_with_children, process)
            threading.Thread(target=process.stdout.read, daemon=True).start()
        yield


def kill_with_children(process):
    for one in [worker := psutil.Process(process.pid), *worker.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            one.kill()
    process.wait()


def descendant(module):
    """The one process under this test that runs `python -m MODULE`."""
    [process] = [
        one
        for one in psutil.Process().children(recursive=True)
        if one.as_dict(["cmdline"], [])["cmdline"][1:3] == ["-m", module]
    ]
    return process


def count_downloads(s3, prefix, on_download=None):
    downloads = Counter()

    def note(request):
        path = request["PATH_INFO"]
        if request["REQUEST_METHOD"] == "GET" and path.startswith(f"/{s3.bucket}/{prefix}/"):
            downloads[path] += 1
            if on_download:
                on_download()

    s3.interfere = note
    return downloads


STUDY = """
base: demo
variants:
  Base:
  Other k1: {ranking: reranked, set: {rerank.k1: 3}}
"""


def test_a_study_gives_one_machines_table_though_a_worker_is_killed(
    up, finished, s3, tmp_path, reid
):
    user, hung = up.workspace, tmp_path / "hung"
    source, downloads = s3.upload(user / "data/market", "market"), count_downloads(s3, "market")
    (user / "mine.yaml").write_text(STUDY)
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    study = user.start(
        "reid", "ablate", "mine.yaml", "--pool=reid", "--source", source, *settings, env=SOON_LOST
    )
    hang = f"open({str(hung)!r}, 'w'); __import__('time').sleep(600)"
    with workers(up, [tmp_path / "lost"], tripwire("tasks.train", "open", "about.txt", hang)):
        eventually(lambda: hung.exists() or study.poll() is not None)
    with workers(up, [tmp_path / "first", tmp_path / "second"]):
        output, _ = study.communicate(timeout=600)
    assert study.returncode == 0, output
    assert "Its worker was silent for 20 seconds. It will run again." in output

    results = user / "artifacts/studies/mine"
    base, other = csv.DictReader((results / "results.csv").read_text().splitlines())
    assert float(base["mAP"]) == finished.metrics()["plain"]["mAP"]
    alone = found(reid("score", finished / "artifacts/features", "--k1=3", "--json"))
    assert float(other["mAP"]) == alone["reranked"]["mAP"] != finished.metrics()["reranked"]["mAP"]
    assert '<section class="query"' in (results / "index.html").read_text()
    assert set(downloads.values()) == {1}
    assert user.run("git", "ls-remote", "origin").output.count("refs/exps") == 2
    tasks = up.api.post("/task_runs/filter", json={}).json()
    computed = Counter(task["name"] for task in tasks if task["state_name"] == "Completed")
    del computed["validate"]
    assert computed == {"prepare": 1, "train": 1, "extract": 1, "rerank": 2, "evaluate": 2}


def test_shards_give_one_machines_gallery_though_a_worker_is_killed(up, s3, tmp_path, reid):
    user, out = up.workspace, f"s3://{s3.bucket}/features"
    source, midway, killed = (
        s3.upload(user / "data/market", "market"),
        *(threading.Event() for _ in "ab"),
    )
    count_downloads(s3, "market", lambda: midway.set() or killed.wait(120))
    run = up.submit("embed", source=source, out=out, model=str(MODEL), shard_size=17)
    with workers(up, [tmp_path / "lost"]):
        assert midway.wait(120), run.state()
    killed.set()
    assert "is unfinished" in refused(reid("score", out))
    with workers(up, [tmp_path / "first", tmp_path / "second"]):
        assert run.ends("COMPLETED").state()["message"].endswith("3 shards: 3 embedded now.")
        command = "embed", source, "--out", out, "--model", MODEL, "--pool=reid", "--shard-size=17"
        s3.put(new := "market/query/0011_c2s1_000999_00.jpg", b"text")
        failed = user.run("reid", *map(str, command), check=False)
        assert (failed.status, "000999_00.jpg cannot be read" in failed.output) == (65, True)
        s3.put(new, jpeg(999))
        downloads = count_downloads(s3, "market")
        assert "3 shards: 1 embedded now" in user.run("reid", *map(str, command)).output
        assert len(downloads) == 18

    Gallery.build(source, alone := tmp_path / "alone.parquet", Model(MODEL))
    ours, theirs = pq.read_table(local_features(out)), pq.read_table(alone)
    assert ours.sort_by("path").equals(theirs)
    query = "search", next((user / "data/market/query").iterdir()), "--model", MODEL, "--json"
    assert found(reid(*query, "--gallery", out)) == found(reid(*query, "--gallery", alone))
    assert found(reid("score", out, "--json")) == found(reid("score", alone, "--json"))


def test_abandoned_runs_are_taken_over_and_ctrl_c_cancels_them(up, s3, tmp_path):
    def states():
        runs = up.api.post("/flow_runs/filter", json={}).json()
        return sorted(run["state_type"] for run in runs)

    user, midway, over = up.workspace, threading.Event(), threading.Event()
    source, out = s3.upload(user / "data/market", "market"), f"s3://{s3.bucket}/features"
    count_downloads(s3, "market", lambda: midway.set() or over.wait(240))
    options = f"--out={out}", f"--model={MODEL}", "--pool=reid", "--shard-size=17"
    first = user.start("reid", "embed", source, *options)
    eventually(lambda: states() == ["SCHEDULED"] * 3)
    descendant("flows.embed").kill()  # as in a power cut, it can cancel nothing
    first.communicate(timeout=60)

    second = user.start("reid", "embed", source, *options)
    assert any("Waiting for workers" in line for line in second.stdout)
    with workers(up, [tmp_path / "worker"]):
        assert midway.wait(120)
        assert states() == ["RUNNING", "SCHEDULED", "SCHEDULED"]
        shard = descendant("prefect.engine")
        second.send_signal(signal.SIGINT)
        output, _ = second.communicate(timeout=60)
        assert (second.returncode, "Traceback" in output) == (130, False)
        eventually(lambda: states() == ["CANCELLED"] * 3, 90)
        eventually(lambda: not shard.is_running(), 60)
    over.set()


@pytest.mark.parametrize(("name", "error"), [("Failed", Unavailable), (BAD_INPUT_STATE, BadInput)])
def test_failed_shards_are_bad_input_only_if_one_met_it(name, error):
    states = {"a": Completed(), "b": Crashed(message="lost"), "c": Failed(name=name, message="why")}
    with pytest.raises(error, match=r"kept:\n  b: lost\n  c: why$"):
        check_completed(states)
