"""Pushes one stage's outputs and the run cache: `python -m flows.push STAGE`.

`dvc push` leaves out the metrics and plots that git holds. Another machine cannot use the stage's
entry in the run cache without them, and would train again.
"""

import sys

from dvc.repo import Repo


def push(stage_name: str) -> None:
    with Repo(_wait_for_lock=True) as repo:
        stage = repo.stage.get_target(stage_name)
        committed = [output for output in stage.outs if not output.use_cache]
        for output in committed:  # a clone has them from git alone
            repo.cache.local.add(output.fs_path, output.fs, output.hash_info.value)
        if repo.cloud.push([output.hash_info for output in committed]).failed:
            raise OSError("some metrics were not uploaded")
        repo.push([stage_name], run_cache=True)
    print(f"Pushed {stage_name}")


if __name__ == "__main__":
    try:
        push(sys.argv[1])
    except Exception as error:  # each kind of remote raises its own
        sys.exit(f"The push failed: {error}")
