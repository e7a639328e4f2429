"""A planned study as a Prefect flow: `python -m flows.study PLAN_FILE`.

Nothing here remembers which runs have finished. DVC's cache and the checkpoints do, and they also
know when the data or the code has changed since.
"""

import pickle
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from flows.pool import run_name
from flows.pooled_study import PooledStudy
from flows.stage_tasks import KNOWN_FAILURES, run_in_worktree
from reid_core.errors import exit_on_known_errors
from reid_core.progress import say
from reid_workspace.pipeline import Pipeline
from reid_workspace.repository import Repository
from reid_workspace.studies import variants
from reid_workspace.studies.outputs import write_results, write_study_page
from reid_workspace.studies.plan import Plan
from reid_workspace.studies.results import RunOutcome
from reid_workspace.studies.sharing import LAST_STAGE
from reid_workspace.worktree import open_worktree


def run_study(plan: Plan) -> None:
    """Run the plan's runs, here or on its pool, and write the results after each."""
    runs = PooledStudy(plan, plan.pool).outcomes() if plan.pool else _outcomes_here(plan)

    @flow(name="reid-study", flow_run_name=plan.study.name, persist_result=False)
    def study() -> None:
        outcomes: dict[str, RunOutcome] = {}
        table = write_results(plan, outcomes)
        for key, outcome in runs:
            outcomes[key] = outcome
            table = write_results(plan, outcomes)
        write_study_page(plan, outcomes)
        create_markdown_artifact(table, key="reid-study", description=plan.study.title)

    with closing(runs):  # which cancels what the pool has not finished
        study()


def _outcomes_here(plan: Plan) -> Generator[tuple[str, RunOutcome], None, None]:
    """Run each run as a subflow."""
    outcomes: dict[str, RunOutcome] = {}

    def attempt(key: str) -> State[Any]:
        run = plan.runs[key]
        try:
            with open_worktree(Pipeline.read(plan.workspace), run.snapshot) as worktree:
                params = variants.set_up(worktree, plan.base, run)
                experiment, _ = run_in_worktree(worktree, params, plan.title_of(run), LAST_STAGE)
                description = variants.describe(worktree, experiment)
            outcomes[key] = variants.read_outcome(Repository(plan.workspace), description)
        except KNOWN_FAILURES as error:
            return Failed(message=str(error))
        return Completed()

    for number, (key, run) in enumerate(plan.runs.items(), 1):
        say(f"Run {number} of {len(plan.runs)}: {run.label}")
        variant = flow(name="reid-variant", flow_run_name=run_name(run.label), persist_result=False)
        state = variant(attempt)(key, return_state=True)
        yield key, outcomes.get(key) or RunOutcome(failure=state.message or "It crashed.")


if __name__ == "__main__":
    with exit_on_known_errors():
        run_study(pickle.loads(Path(sys.argv[1]).read_bytes()))
