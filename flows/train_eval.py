"""The pipeline as a Prefect flow: one task for each stage of dvc.yaml."""

import re
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from flows.pipeline import Pipeline, StageSpec
from flows.repository import Repository
from flows.request import Request, check_can_push, check_inputs
from flows.stages import StageCrashed, StageRunner
from flows.summary import summarize_run
from flows.worktree import open_worktree
from reid_core.config.params import Params, write_params
from reid_core.config.runtime import RuntimeSettings
from reid_core.config.yaml_file import read_yaml
from reid_core.errors import BadInput, Unavailable
from reid_core.storage.locks import exclusively
from tasks.checkpoints import Checkpoints
from tasks.stage import paths

RETRY_DELAYS = [3.0, 15.0, 75.0]


@flow(name="reid", persist_result=False)
def train_eval(
    recipe: str | None = None,
    source: str | None = None,
    overrides: dict[str, Any] | None = None,
    until: str | None = None,
    experiment: str | None = None,
    push_to: str | None = None,
) -> State[Any]:
    """Prepare, train, extract, re-rank, evaluate and report, reusing all that DVC has cached.

    Args:
        recipe: A recipe that `reid use` lists.
        source: The dataset: a folder, a zip or an s3:// address.
        overrides: Settings to change, such as {"rerank.k1": 10}.
        until: The last stage to run.
        experiment: An earlier run's experiment to go on from.
        push_to: The git remote that gets the experiment.
    """
    request = Request(recipe, source, overrides, until, experiment, push_to)
    name = re.sub(r"\W+", "-", f"{flow_run.name}-{flow_run.id[-4:]}", flags=re.ASCII).strip("-")
    run = _run_in_worktree if request.needs_worktree else _run_in_workspace
    try:
        summary = run(request, Path.cwd(), name)
    except (BadInput, StageCrashed, Unavailable) as error:
        return Failed(message=str(error))
    create_markdown_artifact(summary, key="reid-metrics", description=f"Metrics of {name}")
    get_run_logger().info(f"Results\n\n{summary}")
    return Completed(message=f"Experiment {name}" if request.needs_worktree else None)


def _run_in_workspace(request: Request, root: Path, name: str) -> str:
    with exclusively(root / ".dvc/tmp/reid-flow.lock", "running the flow in this workspace"):
        params = request.params(read_yaml(root / paths.PARAMS), root)
        pipeline, repository = Pipeline.read(root), Repository(root)
        commit = repository.head()
        edits = ", with uncommitted changes" if commit and repository.has_edits() else ""
        finished = _run_stages(StageRunner(pipeline, {}), params, request.until)
        origin = f"Commit `{commit}`{edits}." if commit else "No commit yet."
        return summarize_run(pipeline, [stage.name for stage in finished], name, origin)


def _run_in_worktree(request: Request, root: Path, name: str) -> str:
    workspace = Pipeline.read(root)
    if request.push_to:
        check_can_push(workspace, request.push_to)
    with open_worktree(workspace) as worktree:
        if request.experiment:
            worktree.copy_experiment(request.experiment, request.push_to)
        else:
            worktree.copy_workspace()
        params = worktree.borrow_inputs(
            request.params(read_yaml(worktree.root / paths.PARAMS), root)
        )
        write_params(worktree.root / paths.PARAMS, params)
        pipeline = Pipeline.read(worktree.root)
        finished = _run_stages(StageRunner(pipeline, worktree.environment), params, request.until)
        unreached = [stage for stage in pipeline.stages.values() if stage not in finished]
        ref = worktree.save(name, finished, unreached)
        if request.push_to:
            Repository(root).git("push", request.push_to, ref)
        origin = f"Experiment `{name}`, on commit `{worktree.baseline}`."
        return summarize_run(pipeline, [stage.name for stage in finished], name, origin)


def _run_stages(runner: StageRunner, params: Params, until: str | None) -> list[StageSpec]:
    stages = runner.pipeline.up_to(until)
    check_inputs(runner.pipeline, params)
    states: dict[str, State[Any]] = {}
    for stage in stages:
        # Called directly: a submitted task runs in a thread, which cancellation does not reach.
        states[stage.name] = state = _as_task(stage.name, runner)(
            return_state=True, wait_for=[states[name] for name in stage.upstream]
        )
        if not state.is_completed():
            raise StageCrashed(f"{stage.name} failed. {state.message}")
    # A run that stops at `train` has no later stage to do this.
    runtime = RuntimeSettings.parse(params["runtime"], "runtime")
    Checkpoints(runtime, runner.pipeline.root).remove_recorded()
    return stages


def _as_task(stage: str, runner: StageRunner) -> Any:
    retryable = True

    @task(
        name=stage,
        task_run_name=stage,
        cache_policy=NO_CACHE,  # DVC's is the only cache
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=lambda *_, **__: retryable,
    )
    def run_stage() -> State[Any]:
        nonlocal retryable
        try:
            runner.run(stage, get_run_logger().info)
        except (BadInput, StageCrashed) as error:
            retryable = isinstance(error, StageCrashed)
            return Failed(message=str(error))
        return Completed() if stage in runner.computed else Completed(name="Cached")

    return run_stage
