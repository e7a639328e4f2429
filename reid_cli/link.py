"""`reid link`."""

import json
import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reid_cli.console import AsJson, Html, features_place
from reid_cli.workspace import runtime_of, workspace_params
from reid_core.errors import BadInput
from reid_core.evaluation.formatting import links_sentence

MOST_STRICTNESS = 3


def link(
    features: Annotated[
        Path, Argument(help="Embeddings with cameras and tracklets.", parser=features_place)
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file of each track's person.")],
    strictness: Annotated[
        float, Option(help="From -3 to 3. Above 0 merges fewer strangers, and splits more people.")
    ] = 0.0,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Group tracks into people, across cameras."""
    from reid_core.evaluation.linked_people import link_features, summarize_links
    from reid_core.features.tracked import TrackedFeatures
    from reid_core.html.page import check_page_output
    from reid_core.inference.people_files import check_people_output, save_people, write_people_page
    from reid_core.progress import say

    if math.isnan(strictness) or abs(strictness) > MOST_STRICTNESS:
        raise BadInput(f"--strictness is {strictness}. Give a number from -3 to 3.")
    if html and html.resolve() == out.resolve():
        raise BadInput("--out and --html name the same file. Give each its own.")
    check_people_output(out)
    if html:
        check_page_output(html)
    runtime = runtime_of(workspace_params()[1])
    tracked = TrackedFeatures(features)
    if not tracked.tracks.cameras.any():
        say("All tracks are from one camera, where strangers look alike too. Check the links.")
    links = link_features(tracked, runtime, strictness)
    save_people(out, tracked, links)
    summary = summarize_links(tracked, links)
    if html:
        write_people_page(html, features, tracked, links, links_sentence(summary), out)
    print(json.dumps(summary, indent=2) if as_json else links_sentence(summary))
