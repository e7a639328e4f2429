"""`reid use`."""

from contextlib import chdir
from typing import Annotated

from typer import Argument

from reid_cli.options import Assignments, Source
from reid_cli.workspace import find_workspace
from reid_core.errors import BadInput
from reid_core.evaluation.labels import METRIC_LABELS, RANKING_LABELS
from tasks.stage.paths import PARAMS


def use(
    recipe: Annotated[str | None, Argument(help="Leave it out to list the recipes.")] = None,
    source: Source = None,
    assignments: Assignments = None,
) -> None:
    """Write a recipe into params.yaml."""
    from reid_core.config.overrides import anchor_paths, parse_overrides
    from reid_core.config.params import write_params
    from reid_core.config.recipes import RECIPES, apply_recipe
    from reid_core.config.yaml_file import read_yaml
    from reid_core.data.sources.location import check_source

    if recipe is None:
        if source or assignments:
            raise BadInput(f"Name a recipe to apply these options to: {', '.join(RECIPES)}.")
        for name, listed in RECIPES.items():
            print(f"{name}\n  {listed.summary}")
            for ranking, figures in listed.published.figures.items() if listed.published else ():
                scores = ", ".join(
                    f"{value} {METRIC_LABELS[key]}" for key, value in figures.items()
                )
                print(
                    f"  Published, not measured by us: {scores} ({RANKING_LABELS[ranking].lower()})"
                )
            print(f"  Pretrained weights: {listed.weights_licence}")
        return
    workspace = find_workspace()
    overrides = parse_overrides(assignments or [])
    if source is not None:
        overrides["data.source"] = source
    overrides = anchor_paths(overrides, workspace)
    with chdir(workspace):
        params = apply_recipe(recipe, read_yaml(PARAMS), overrides)
        source = params["data"]["source"]
        check_source(source)
        write_params(PARAMS, params)
    print(f"{PARAMS} now holds {recipe} on {source}. Next: dvc repro")
