import csv
import json
import re
import signal
import statistics

import pytest

from reid_core.config.recipes import apply_recipe
from reid_core.errors import BadInput
from reid_workspace.pipeline import Pipeline
from reid_workspace.studies.definition import BUILT_IN, Study
from reid_workspace.studies.outputs import check_study_output, write_results
from reid_workspace.studies.plan import plan_study
from reid_workspace.studies.results import RunOutcome
from reid_workspace.studies.sharing import plan_steps
from tests.support.workspace import TINY, eventually, tripwire


def plan(workspace, study, tmp_path, base=None, seeds=1):
    if study not in BUILT_IN:
        (tmp_path / "mine.yaml").write_text(study)
        study = str(tmp_path / "mine.yaml")
    loaded, source = Study.load(study), {"data.source": str(workspace / "data/market")}
    return plan_study(loaded, base or loaded.base, source, seeds, workspace.root, tmp_path / "out")


@pytest.mark.parametrize(
    ("study", "rows", "runs"),
    [
        ("ddfe-table3", 3, 1),
        ("ddfe-table4", 4, 4),
        ("ddfe-table5", 6, 6),
        ("ddfe-figure8", 21, 16),
        ("ddfe-figure9", 21, 16),
        ("agw-table2", 3, 2),
        ("agw-table3", 12, 6),
        ("tversky-sweep", 13, 11),
        ("two-cores", 7, 9),
        ("ddfe-ten-epochs", 2, 2),
        ("ddfe-decay", 3, 3),
        ("short-runs", 6, 6),
    ],
)
def test_built_in_studies_validate_and_share_their_runs(finished, tmp_path, study, rows, runs):
    planned = plan(finished, study, tmp_path)
    assert (len(planned.rows), len(planned.runs)) == (rows, runs)
    assert len(plan(finished, study, tmp_path, base="cpu-market").runs) == runs


@pytest.mark.parametrize("recipe", ["fast", "balanced"])
def test_a_trial_that_is_named_after_a_recipe_has_its_settings(recipe):
    study = Study.load("short-runs")
    common = study.common | {"data.source": "market"}
    trial = apply_recipe(study.base, {}, common | study.variants[recipe].set)
    assert trial == apply_recipe(recipe, {}, common)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("variants: {a: {set: {loss.margn: 1}}}", r"variant a(.|\n)*Did you mean loss\.margin"),
        ("variants: {a: {sett: {}}}", r"Did you mean variants\.a\.set"),
        ("variants: {a: {revision: gone}}", "no revision gone"),
        ("variants: {a: {set: {data.source: other}}}", "one dataset"),
        ("sweeps: {model.drop_path: [0, 2]}", "less than 1"),
        ("title: Nothing", "no variants"),
    ],
)
def test_a_faulty_study_is_refused_before_anything_runs(finished, tmp_path, body, advice):
    with pytest.raises(BadInput, match=advice):
        plan(finished, f"base: demo\n{body}", tmp_path)


@pytest.mark.parametrize(
    ("benchmark", "shown"), [("MSMT17", True), ("Market-1501", False), (None, False)]
)
def test_the_table(finished, tmp_path, benchmark, shown):
    body = (
        'variants: {"=a|<b>": , second: {published: {MSMT17: [69.9, 87.5]}, set: {loss.scale: 9}}}'
    )
    planned = plan(finished, f"base: demo\n{body}", tmp_path, seeds=2)
    scores = ({"plain": {"mAP": value, "rank1": 1, "mINP": 2}} for value in (50, 40, 52, 44))
    outcomes = {key: RunOutcome(metrics=next(scores), benchmark=benchmark) for key in planned.runs}
    page = write_results(planned, outcomes)
    assert r"| =a\|\<b\> | 51.00 ± 1.41 | 1.00 ± 0.00 | 2.00 ± 0.00 |  | 2 done |" in page
    assert "| second | 42.00 ± 2.83 | 1.00 ± 0.00 | 2.00 ± 0.00 | -9.00 | 2 done |" in page
    assert ("69.9 / 87.5" in page) == shown
    first, second = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert (first["variant"], second["mAP_difference"]) == ("'=a|<b>", "-9.0")


def test_each_shared_stage_is_one_step_before_the_runs_that_need_it(finished, tmp_path):
    body = """
base: demo
variants:
  a:
  b: {set: {rerank.k1: 5}}
  c: {set: {loss.margin: 0.2}}
  d: {set: {data.seed: 1}}
"""
    runs, pipeline = plan(finished, body, tmp_path).runs, Pipeline.read(finished.root)

    def chains(done_here):
        steps = plan_steps(runs, pipeline, done_here)

        def chain(key):
            return (
                [*chain(steps[key].after), (runs[steps[key].run].label[0], steps[key].until)]
                if key
                else []
            )

        return [chain(key)[:-1] for key in runs]

    prepare, extract = ("a", "prepare"), ("a", "extract")
    assert chains(None) == [[prepare, extract], [prepare, extract], [prepare], []]
    assert chains("prepare") == [[extract], [extract], [], []]


def test_a_study_replaces_only_a_studys_files(finished, tmp_path):
    planned = plan(finished, "base: demo\nvariants: {a: }", tmp_path)
    write_results(planned, {})
    check_study_output(planned.output)
    (tmp_path / "results.csv").write_text("mine")
    for folder in (tmp_path, finished / "artifacts/report/study"):
        with pytest.raises(BadInput, match="Name a"):
            check_study_output(folder)


STUDY = """
base: demo
variants:
  Base: {seeds: 2}
  Re-ranked: {ranking: reranked}
  Broken: {set: {train.identities_per_batch: 99}}
  Other code: {revision: other, set: {evaluate.bonus: 1000}}
sweeps:
  rerank.k1: [20]
"""


def test_a_study_runs_whole_through_an_interruption_and_a_failure(workspace, finished, tmp_path):
    workspace.run("git", "switch", "--quiet", "--create", "other")
    workspace.edit(
        "reid_core/config/evaluation.py", "    max_rank:", "    bonus: int = 0\n    max_rank:"
    )
    summary = workspace / "reid_core/evaluation/metrics.py"
    bonus = '    metrics["plain"]["mAP"] += settings.bonus\n    return scores'
    summary.write_text(summary.read_text().replace("    return scores", bonus))
    workspace.commit()
    workspace.run("git", "switch", "--quiet", "-")
    (workspace / "mine.yaml").write_text(STUDY)
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    command = ["reid", "ablate", "mine.yaml", "--source", "data/market", *settings]
    output = workspace / "artifacts/studies/mine"

    hang = f"open({str(tmp_path / 'hung')!r}, 'w'); __import__('time').sleep(600)"
    after_one_epoch = tripwire("tasks.train", "os.remove", ".checkpoint.pt.partial", hang, count=3)
    interrupted = workspace.start(*command, env=after_one_epoch)
    eventually((tmp_path / "hung").exists)
    interrupted.send_signal(signal.SIGINT)
    first_try, _ = interrupted.communicate()
    assert first_try.index("4 runs of demo on data/market") < first_try.index("Run 1 of 4")
    assert "Traceback" not in first_try
    assert "1 done, 1 to run" in (output / "results.md").read_text()
    eventually(lambda: not workspace.processes(), 30)

    outcome = workspace.run(*command, check=False)
    assert outcome.status == 1
    # Only the second seed ever trained, and it did not start again.
    assert len(re.findall("Training on", outcome.output)) == 2  # and Broken, which then stopped
    assert "Resuming at step 4 of 12" in outcome.output
    assert re.search(r"Broken failed: .*needs 99 identities", outcome.output)
    rows = {
        row["variant"]: row
        for row in csv.DictReader((output / "results.csv").read_text().splitlines())
    }
    ours = finished.metrics()
    assert float(rows["Re-ranked"]["mAP"]) == ours["reranked"]["mAP"]
    assert float(rows["Other code"]["mAP"]) == pytest.approx(ours["plain"]["mAP"] + 1000)
    assert (rows["Broken"]["seeds"], rows["Broken"]["mAP"]) == ("1 failed", "")
    by_seed = [
        json.loads(workspace.run("git", "show", f"{ref}:metrics/eval.json").output)["plain"]["mAP"]
        for ref in workspace.run(
            "git", "for-each-ref", "--format=%(refname)", "refs/exps/*/*/mine-base-*"
        ).output.split()
    ]
    assert len(by_seed) == 2
    assert float(rows["Base"]["mAP"]) == pytest.approx(statistics.mean(by_seed), abs=1e-4)
    assert {"roc.svg", "sweeps.svg"} < {file.name for file in output.iterdir()}
    first_query = (output / "index.html").read_text().split('<section class="query"')[1]
    shown = re.findall('data-ranking="(.*?)"', first_query)
    assert shown == ["Base", "Re-ranked", "Other code", "rerank.k1 = 20"]
    assert workspace.run("git", "status", "--porcelain").output == "?? mine.yaml\n"
