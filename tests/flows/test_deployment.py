"""reid/train-eval under `reid up`. The tests share one server and one workspace, in this order."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import httpx
import psutil
import pytest

from flows.services import free_port
from tests.support.prefect_server import reid_up
from tests.support.workspace import ALL_STAGES, eventually, tripwire

# After the first epoch, training runs what the test has left in this file, once.
ORDERS = "artifacts/orders.py"
OBEY = f"os.path.exists({ORDERS!r}) and exec((open({ORDERS!r}).read(), os.remove({ORDERS!r}))[0])"
WIRE = tripwire("tasks.train", "os.remove", ".checkpoint.pt.partial", OBEY, count=3)
MY_ENV = "MINE=1\nPREFECT_API_URL=http://127.0.0.1:9/api"
CACHED = dict.fromkeys(ALL_STAGES, ("Cached", 1))


@pytest.fixture(scope="module")
def up(finished, tmp_path_factory):
    workspace = finished.copy_to(tmp_path_factory.mktemp("up") / "my project").forget_training()
    (workspace / ".env").write_text(MY_ENV)
    # A team's own settings: a proxy that answers nobody, and a database that must stay as it is.
    database = workspace.root.with_name("team.db")
    theirs = {
        "HTTP_PROXY": "http://127.0.0.1:9",
        "PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
    }
    with reid_up(workspace, WIRE | theirs) as up:
        assert not database.exists()
        yield up
        left_running = hang_training(up, {"train.seed": 5})
    assert workspace.processes() == [], "Ctrl-C must end the server, the runner and its runs"
    assert not left_running.is_running() or left_running.status() == psutil.STATUS_ZOMBIE
    assert (workspace / ".env").read_text() == MY_ENV


def hang_training(up, settings):
    up.workspace.use_tiny(settings)
    (up.workspace / ORDERS).write_text("print('hung', os.getpid()); __import__('time').sleep(600)")
    up.hung_run = up.submit()
    # Seen in Prefect's log while the stage is still running.
    return psutil.Process(int(eventually(lambda: re.search(r"hung (\d+)", up.hung_run.log()))[1]))


def test_a_killed_training_is_retried_and_resumes_to_the_same_result(up, finished):
    (up.workspace / ORDERS).write_text("os.kill(os.getpid(), 9)")
    run = up.submit().ends("COMPLETED")
    expected = dict.fromkeys(ALL_STAGES, ("Completed", 1))
    expected |= {"validate": ("Cached", 1), "prepare": ("Cached", 1), "train": ("Completed", 2)}
    assert list(run.tasks(len(ALL_STAGES)).items()) == list(expected.items())
    assert "Resuming at step 4 of 12" in run.log()
    assert up.workspace.weights() == finished.weights()
    assert up.workspace.metrics() == finished.metrics()

    artifact = run.artifact()
    assert f"| Plain | {finished.metrics()['plain']['mAP']:.2f} |" in artifact
    assert "prepare (cached) → train (completed)" in artifact
    assert finished.run("git", "rev-parse", "HEAD").output.strip() in artifact
    report = Path(unquote(re.search(r"\(file://(.*?)\)", artifact)[1]))
    assert report.read_bytes() == (finished / "artifacts/report/index.html").read_bytes()


def test_the_flow_and_dvc_share_one_cache(up):
    up.workspace.repro()
    assert up.submit().ends("COMPLETED").tasks(len(ALL_STAGES)) == CACHED
    assert up.workspace.repro().ran == []


def test_bad_parameters_start_no_stage_and_bad_input_is_tried_once(up):
    unknown = up.submit(overrides={"rerank.k11": 3})
    too_large = up.submit(overrides={"train.identities_per_batch": 9})
    assert "Did you mean rerank.k1" in unknown.ends("FAILED").state()["message"]
    assert "needs 9 identities" in too_large.ends("FAILED").state()["message"]
    assert too_large.tasks(3) == {
        "validate": ("Completed", 1),
        "prepare": ("Cached", 1),
        "train": ("Failed", 1),
    }
    assert unknown.tasks(0) == {}
    assert "Traceback" not in too_large.log()


def test_two_runs_with_overrides_reuse_the_model_and_become_experiments(up):
    workspace = up.workspace
    workspace.repro()
    workspace.append("reid_core/html/templates/base.html", "<!-- uncommitted -->")
    (workspace / "notes.txt").write_text("private")

    def users_files():
        names = ("params.yaml", "dvc.lock", "metrics/eval.json", "artifacts/report/index.html")
        return workspace.run("git", "status").output, [(workspace / n).read_bytes() for n in names]

    before = users_files()
    runs = {k1: up.submit(overrides={"rerank.k1": k1}) for k1 in (2, 3)}
    for run in runs.values():
        states = [state for state, _ in run.ends("COMPLETED").tasks(len(ALL_STAGES)).values()]
        assert states[1:6] == ["Cached"] * 4 + ["Completed"]
    assert users_files() == before
    assert not list(workspace.root.glob(".dvc/tmp/reid-runs/*/"))

    [_, commit] = json.loads(workspace.run("dvc", "exp", "show", "--json").output)
    shown = {experiment["name"]: experiment["revs"][0] for experiment in commit["experiments"]}
    for k1, run in runs.items():
        experiment = shown[run.experiment()]
        assert experiment["data"]["params"]["params.yaml"]["data"]["rerank"]["k1"] == k1
        metrics = experiment["data"]["metrics"]["metrics/eval.json"]["data"]
        assert f"| Re-ranked | {metrics['reranked']['mAP']:.2f} |" in run.artifact()
        changed = workspace.run("git", "diff", "--name-only", "HEAD", experiment["rev"]).output
        assert "reid_core/html/templates/base.html" in changed
        assert "notes.txt" not in changed


def test_a_cancelled_run_leaves_no_process_and_no_lock(up):
    hang_training(up, {"train.seed": 1})
    up.workspace.run("prefect", "flow-run", "cancel", up.hung_run.id)
    up.hung_run.ends("CANCELLED")
    eventually(lambda: not any(re.search("dvc|tasks", c) for c in up.workspace.processes()), 30)
    assert not any(json.loads((up.workspace / ".dvc/tmp/rwlock").read_text()).values())
    assert "Resuming at step 4" in up.workspace.repro("train").output


def test_it_prints_the_address_and_the_next_command(up):
    assert f"http://127.0.0.1:{up.port}" in "".join(up.output)
    assert "prefect deployment run reid/train-eval" in "".join(up.output)
    assert "<html" in httpx.get(f"http://127.0.0.1:{up.port}", follow_redirects=True).text


def test_the_server_sends_no_usage_data_and_answers_no_other_site(up):
    assert up.api.get("/admin/settings").json()["server"]["analytics_enabled"] is False
    reply = up.api.get("/health", headers={"Origin": "https://elsewhere.invalid"})
    assert "access-control-allow-origin" not in reply.headers


def test_a_second_server_is_refused(up, finished):
    in_use = finished.run("reid", "up", "--port", str(up.port), check=False)
    assert (in_use.status, "reid up --port" in in_use.output) == (65, True)
    twice = up.workspace.run("reid", "up", "--port", str(free_port()), check=False)
    assert (twice.status, "already running" in twice.output) == (65, True)
