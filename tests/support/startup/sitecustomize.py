"""Runs first in every Python process that the tests start: it saves time, and arms a tripwire.

TRIPWIRE is JSON: the `count`th time that an audit `event`'s first argument ends in `subject`, in
a process whose command line holds `process`, the Python code `action` runs.
"""

import atexit
import gc
import json
import os
import sys

# Collecting garbage while it imports and as it exits takes a third of a short DVC or Prefect call.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

WIRE = json.loads(os.environ.get("TRIPWIRE", "{}"))


def watch(event, arguments):
    if event == WIRE["event"] and str(arguments[0]).endswith(WIRE["subject"]):
        WIRE["count"] -= 1
        if WIRE["count"] == 0:
            # Compiled, since Python takes any Ctrl-C in a string that it runs for an unhandled one.
            exec(compile(WIRE["action"], "tripwire", "exec"), {"os": os, "subject": arguments[0]})


if WIRE and WIRE["process"] in " ".join(sys.orig_argv):
    sys.addaudithook(watch)
