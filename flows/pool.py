"""Running flows on a work pool's workers, and running again those whose worker is lost.

Prefect hands out the runs. It cannot tell soon enough that a worker has died, so each run beats a
label, and one that falls silent is marked as crashed and submitted again.
"""

import itertools
import math
import os
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Cancelling, Crashed, Failed
from prefect.utilities.templating import apply_values

from flows.deploy import git_remote, pushed_commit_of
from reid_core.errors import BadInput, Unavailable
from reid_core.progress import say
from reid_core.storage.formats import value_fingerprint
from reid_core.storage.yaml_file import read_yaml

TRIES = 3  # of a run whose worker is lost
BEAT_LABEL, SECONDS_BETWEEN_BEATS = "reid.beat", 2
SECONDS_UNTIL_LOST = 120
STARTING_FACTOR = 5  # a run does not beat while its worker clones and imports
MOST_SUBMITTED = 200  # which is also the most that the server lists at once
UNFINISHED = {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}


@dataclass(frozen=True)
class Job:
    name: str
    parameters: Mapping[str, Any]
    after: str | None = None  # the key of a job that must end first


@dataclass
class _Attempt:
    id: UUID
    number: int
    sign: object = None  # of life
    since: float = math.inf


def run_name(text: str) -> str:
    """Return the text without braces, which Prefect reads as a template."""
    return text.replace("{", "(").replace("}", ")")


@contextmanager
def beating() -> Iterator[None]:
    """Show that the current flow run lives, for as long as the block lasts."""
    run, ended = UUID(flow_run.id), threading.Event()

    def beat() -> None:
        with get_client(sync_client=True) as client:
            for count in itertools.count():
                with suppress(httpx.HTTPError):
                    client.update_flow_run_labels(run, {BEAT_LABEL: count})
                if ended.wait(SECONDS_BETWEEN_BEATS):
                    return

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class Pool:
    def __init__(self, name: str, work: Flow[..., Any], workspace: Path) -> None:
        """Deploy `work` at the workspace's commit, with the pull steps of its prefect.yaml."""
        if not (address := get_current_settings().api.url):
            raise BadInput("No Prefect server is set. Run `reid up`, or export PREFECT_API_URL.")
        self._name, self._client = name, get_client(sync_client=True)
        self._patience = _seconds_until_lost()
        self.git_remote = git_remote(workspace)
        try:
            self._client.read_work_pool(name)
        except ObjectNotFound:
            raise BadInput(
                f"There is no work pool called {name}. Make it with "
                f"`prefect work-pool create --type process {name}`."
            ) from None
        except httpx.TransportError as error:
            raise Unavailable(f"The Prefect server at {address} does not answer.") from error
        pushed = pushed_commit_of(workspace, self.git_remote)
        template = read_yaml(workspace / "prefect.yaml").get("pull")
        steps: Any = apply_values(template, {"pushed": pushed}, remove_notset=False)
        self._deployment = self._client.create_deployment(
            self._client.create_flow(work),
            f"{name}-{pushed['commit'][:7]}",
            work_pool_name=name,
            entrypoint=f"{work.fn.__module__}.{work.fn.__name__}",
            pull_steps=steps,
            enforce_parameter_schema=False,
        )

    def run(self, jobs: Mapping[str, Job]) -> Generator[tuple[str, State[Any]], None, None]:
        """Yield each job's key and last state as it ends. A job fails with the one before it."""
        waiting, running, ended = dict(jobs), dict[str, _Attempt](), dict[str, State[Any]]()
        if jobs:
            say(f"Waiting for workers: prefect worker start --pool {self._name} --limit 1")
        try:
            while waiting or running:
                for key, job in list(waiting.items()):
                    if job.after in ended and not ended[job.after].is_completed():
                        ended[key] = Failed(message=ended[job.after].message)
                        del waiting[key]
                        yield key, ended[key]
                    elif (not job.after or job.after in ended) and len(running) < MOST_SUBMITTED:
                        running[key] = _Attempt(self._submit(waiting.pop(key)), 1)
                for key, state in self._newly_ended(running):
                    attempt = running.pop(key)
                    if state.is_crashed() and attempt.number < TRIES:
                        say(f"{jobs[key].name}: {state.message} It will run again.")
                        running[key] = _Attempt(self._submit(jobs[key]), attempt.number + 1)
                    else:
                        ended[key] = state
                        say(f"{len(ended)} of {len(jobs)}: {jobs[key].name}: {state.name}")
                        yield key, state
        finally:
            with suppress(httpx.HTTPError, ObjectNotFound):
                for attempt in running.values():
                    has_started = self._client.read_flow_run(attempt.id).start_time
                    self._client.set_flow_run_state(
                        attempt.id, Cancelling() if has_started else Cancelled()
                    )

    def _submit(self, job: Job) -> UUID:
        """A run that a killed caller left for the same job is taken over."""
        parameters = dict(job.parameters)
        tag = f"reid-{value_fingerprint([str(self._deployment), parameters])[:16]}"
        for left in self._runs(tags={"all_": [tag]}, state=UNFINISHED):
            return left.id
        return self._client.create_flow_run_from_deployment(
            self._deployment, parameters=parameters, name=run_name(job.name), tags=[tag]
        ).id

    def _newly_ended(self, running: Mapping[str, _Attempt]) -> list[tuple[str, State[Any]]]:
        if not running:
            return []
        time.sleep(1)
        try:
            runs = {
                run.id: run for run in self._runs(id={"any_": [a.id for a in running.values()]})
            }
        except httpx.TransportError:  # while the server is away, no worker can be heard
            say("The Prefect server does not answer. Still waiting.")
            for attempt in running.values():
                attempt.sign = None
            time.sleep(10)
            return []
        states = {key: self._state(one, runs.get(one.id)) for key, one in running.items()}
        return [(key, state) for key, state in states.items() if state.is_final()]

    def _state(self, attempt: _Attempt, run: FlowRun | None) -> State[Any]:
        if run is None or run.state is None:
            return Cancelled(message="Its run was deleted.")
        if (sign := (run.state.id, run.labels.get(BEAT_LABEL))) != attempt.sign:
            attempt.sign, attempt.since = sign, time.monotonic()
        patience = self._patience * (1 if run.state.is_running() else STARTING_FACTOR)
        is_silent = time.monotonic() - attempt.since > patience
        if is_silent and not (run.state.is_scheduled() or run.state.is_final()):
            lost: State[Any] = Crashed(message=f"Its worker was silent for {patience:g} seconds.")
            self._client.set_flow_run_state(run.id, lost, force=True)
            return lost
        return run.state

    def _runs(self, **conditions: Any) -> list[FlowRun]:
        return self._client.read_flow_runs(flow_run_filter=FlowRunFilter(**conditions))


def _seconds_until_lost() -> float:
    text = os.environ.get("REID_LOST_AFTER", str(SECONDS_UNTIL_LOST))
    if not text.isdecimal() or int(text) < 3 * SECONDS_BETWEEN_BEATS:
        raise BadInput(
            f"REID_LOST_AFTER is {text}. Give {3 * SECONDS_BETWEEN_BEATS} seconds or more."
        )
    return int(text)
