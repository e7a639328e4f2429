"""One module for each stage of dvc.yaml, run as `python -m tasks.NAME`."""

import time

# Taken before any other of the project's code is read, so that an edit during imports is seen.
STARTED_NS = time.time_ns()
