"""`reid up`, and runs started from a second terminal."""

import json
import re
import signal
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from flows.services import free_port
from tests.support.workspace import Workspace, eventually


@dataclass
class Up:
    workspace: Workspace
    port: int
    output: list

    def __post_init__(self):
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.port}/api", trust_env=False)
        token = self.api.get("/csrf-token", params={"client": "tests"}).json()["token"]
        self.api.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "tests"})

    def submit(self, deployment="train-eval", **parameters):
        command = ["prefect", "deployment", "run", f"reid/{deployment}"]
        output = self.workspace.run(*command, "--params", json.dumps(parameters)).output
        return Run(self, re.search(r"UUID: (\S+)", output)[1])


@dataclass
class Run:
    up: Up
    id: str

    def state(self):
        return self.up.api.get(f"/flow_runs/{self.id}").json()["state"]

    def ends(self, expected):
        ended = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
        eventually(lambda: self.state()["type"] in ended)
        assert self.state()["type"] == expected, f"{self.state()['message']}\n{self.log()}"
        return self

    def _find(self, kind, query):
        return self.up.api.post(f"/{kind}/filter", json=query).raise_for_status().json()

    def tasks(self, count):
        """From each stage's name to (state, tries), in the order in which they ran."""
        query = {"flow_runs": {"id": {"any_": [self.id]}}, "sort": "EXPECTED_START_TIME_ASC"}

        def settled():  # tasks reach the server as events, a little after the flow's own state
            return [task for task in self._find("task_runs", query) if task["end_time"]]

        eventually(lambda: len(settled()) >= count)
        return {task["name"]: (task["state_name"], task["run_count"]) for task in settled()}

    def log(self):
        query = {"logs": {"flow_run_id": {"any_": [self.id]}}}
        return "\n".join(entry["message"] for entry in self._find("logs", query))

    def artifact(self):
        [found] = self._find("artifacts", {"artifacts": {"flow_run_id": {"any_": [self.id]}}})
        return found["data"]

    def experiment(self):
        return self.state()["message"].removeprefix("Experiment ")


@contextmanager
def reid_up(workspace, env=None):
    port, output = free_port(), []
    process = workspace.start("reid", "up", "--port", str(port), env=env)
    threading.Thread(target=lambda: [output.append(x) for x in process.stdout], daemon=True).start()
    try:
        eventually(lambda: "Ctrl-C" in "".join(output) or process.poll() is not None)
        assert process.poll() is None, "".join(output)
        yield Up(workspace, port, output)
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(60)
