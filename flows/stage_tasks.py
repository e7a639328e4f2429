"""The stages of dvc.yaml as Prefect tasks, for any flow to call."""

from typing import Any

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from reid_core.config.params import Params
from reid_core.config.runtime import RuntimeSettings
from reid_core.errors import BadInput, Unavailable
from reid_workspace.pipeline import Pipeline
from reid_workspace.request import check_inputs
from reid_workspace.snapshots import Experiment
from reid_workspace.stages import StageCrashed, StageRunner
from reid_workspace.worktree import Worktree
from tasks.stage.checkpoints import Checkpoints

RETRY_DELAYS = [3.0, 15.0, 75.0]  # of a task, on its own machine
# Their message says it all, so a flow ends with that and no traceback.
KNOWN_FAILURES = (BadInput, StageCrashed, Unavailable)


def run_in_worktree(
    worktree: Worktree, params: Params, name: str, until: str | None
) -> tuple[Experiment, dict[str, str]]:
    """Run the stages up to `until` in a worktree, and save the result as an experiment."""
    pipeline = Pipeline.read(worktree.root)
    ended = run_stages(StageRunner(pipeline, worktree.environment), params, until)
    unreached = [stage for stage in pipeline.stages.values() if stage.name not in ended]
    return worktree.save(name, pipeline.up_to(until), unreached), ended


def run_stages(runner: StageRunner, params: Params, until: str | None) -> dict[str, str]:
    """Run each stage as a task, and return whether it ended as `Completed` or `Cached`."""
    stages = runner.pipeline.up_to(until)
    check_inputs(runner.pipeline, params)
    ended: dict[str, str] = {}
    previous: list[State[Any]] = []
    for stage in stages:
        # Called directly: a submitted task runs in a thread, which cancellation does not reach.
        state = _as_task(stage.name, runner)(return_state=True, wait_for=previous)
        if not state.is_completed():
            raise StageCrashed(f"{stage.name} failed. {state.message}")
        ended[stage.name], previous = state.name, [state]
    # A run that stops at `train` has no later stage to do this.
    runtime = RuntimeSettings(checkpoint_dir=params["runtime"]["checkpoint_dir"])
    Checkpoints(runtime, runner.pipeline.root).remove_recorded()
    return ended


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
