"""Strikes at an exact moment in any Python process that has this folder on its path.

TRIPWIRE is JSON: the `count`th time that an audit `event`'s first argument ends in `subject`, in
a process whose command line holds `process`, the Python code `action` runs.
"""

import json
import os
import sys

WIRE = json.loads(os.environ["TRIPWIRE"])


def watch(event, arguments):
    if event == WIRE["event"] and str(arguments[0]).endswith(WIRE["subject"]):
        WIRE["count"] -= 1
        if WIRE["count"] == 0:
            exec(WIRE["action"], {"os": os, "subject": arguments[0]})


if WIRE["process"] in " ".join(sys.orig_argv):
    sys.addaudithook(watch)
