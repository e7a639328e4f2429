"""A study's runs on a work pool.

Each goes out as an experiment that holds its code and params, and comes back as one that also holds
its results. What runs share reaches the later ones through the run cache on DVC's remote.
"""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from flows.deploy import git_remote
from flows.pool import Job, Pool, beating
from flows.stage_tasks import KNOWN_FAILURES, run_in_worktree, run_stages
from reid_core.data.sources.location import is_s3
from reid_core.storage.yaml_file import read_yaml
from reid_workspace.history.revisions import Revision
from reid_workspace.history.stored import fetch_for_the_page
from reid_workspace.pipeline import Pipeline
from reid_workspace.repository import GitFailed, Repository
from reid_workspace.request import check_can_push
from reid_workspace.snapshots import Experiment, Snapshot
from reid_workspace.stages import StageRunner
from reid_workspace.studies import variants
from reid_workspace.studies.plan import Plan
from reid_workspace.studies.results import RunOutcome
from reid_workspace.studies.sharing import LAST_STAGE, plan_steps, stage_keys
from reid_workspace.worktree import open_worktree
from tasks.stage import paths


class PooledStudy:
    def __init__(self, plan: Plan, pool: str) -> None:
        """Refuse a study that could not reach the workers, or come back from them."""
        self._plan, self._repository = plan, Repository(plan.workspace)
        self._pipeline = Pipeline.read(plan.workspace)
        check_can_push(self._pipeline, git_remote(plan.workspace))
        self._pool = Pool(pool, run_variant, plan.workspace)
        # Workers cannot see a source on this machine, so they get the dataset made from it.
        self._prepares_here = not is_s3(plan.source)
        self._locks: dict[str, bytes] = {}  # dvc.lock after each way of preparing

    def outcomes(self) -> Generator[tuple[str, RunOutcome], None, None]:
        """Yield each run's key and outcome, as they end."""
        remote, starts = self._pool.git_remote, {}
        for key in self._plan.runs:
            try:
                starts[key] = self._start(key)
            except KNOWN_FAILURES as error:
                yield key, RunOutcome(failure=str(error))
        runs = {key: self._plan.runs[key] for key in starts}
        steps = plan_steps(runs, self._pipeline, "prepare" if self._prepares_here else None)
        jobs = {}
        for key, step in steps.items():
            run, start = runs[step.run], starts[step.run].name
            name = run.label if key in runs else f"Shared {step.until}, as in {run.label}"
            given = {"title": self._plan.title_of(run), "until": step.until, "remote": remote}
            jobs[key] = Job(name, given | {"start": start}, step.after)
        with (
            self._lent({start.ref for start in starts.values()}),
            closing(self._pool.run(jobs)) as ended,
        ):
            yield from ((key, self._outcome(state)) for key, state in ended if key in runs)

    @contextmanager
    def _lent(self, refs: set[str]) -> Iterator[None]:
        """Keep the starts only on the remote and only for the block, as they hold no results."""
        git, remote = self._repository.git, self._pool.git_remote
        if refs:
            git("push", remote, *(f"+{ref}" for ref in refs))
        for ref in refs:
            git("update-ref", "-d", ref)
        try:
            yield
        finally:
            with suppress(GitFailed):
                git("push", "--delete", remote, *refs)

    def _start(self, key: str) -> Experiment:
        run = self._plan.runs[key]
        with open_worktree(self._pipeline, run.snapshot) as worktree:
            params, lock = (
                variants.set_up(worktree, self._plan.base, run),
                worktree.root / paths.LOCK,
            )
            prepared = stage_keys(run, self._pipeline)["prepare"]
            if prepared in self._locks:
                lock.write_bytes(self._locks[prepared])
            elif self._prepares_here:
                runner = StageRunner(Pipeline.read(worktree.root), worktree.environment)
                run_stages(runner, params, "prepare")
                self._locks[prepared] = lock.read_bytes()
            return worktree.save_start(f"start-{self._plan.title_of(run)}")

    def _outcome(self, state: State[Any]) -> RunOutcome:
        if not state.is_completed():
            return RunOutcome(failure=state.message or f"It ended as {state.name}.")
        description = json.loads(state.message or "")
        ref = description["ref"]
        self._repository.fetch(self._pool.git_remote, ref)
        fetch_for_the_page(Revision.named(self._repository, ref))
        return variants.read_outcome(self._repository, description)


@flow(name="reid-variant", persist_result=False)
def run_variant(start: str, title: str, until: str, remote: str) -> State[Any]:
    """Run a study's experiment up to a stage, in a worker's clone, and push the results."""
    repository = Repository(Path.cwd())
    try:
        with beating():
            snapshot = Snapshot.of_experiment(repository, start, remote)
            with open_worktree(Pipeline.read(repository.root), snapshot) as worktree:
                params = worktree.borrow_inputs(read_yaml(worktree.root / paths.PARAMS))
                experiment, _ = run_in_worktree(worktree, params, title, until)
                description = variants.describe(worktree, experiment)
            if until == LAST_STAGE:
                # Forced, since a name holds its tree's hash: an earlier try pushed the same files.
                repository.git("push", remote, f"+{experiment.ref}")
    except KNOWN_FAILURES as error:
        return Failed(message=str(error))
    return Completed(message=json.dumps(description))
