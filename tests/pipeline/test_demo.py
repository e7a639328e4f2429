from tests.support.workspace import STAGES, Workspace


def test_the_full_demo_learns_and_leaves_room_to_improve(tmp_path):
    workspace = Workspace.create(tmp_path / "project")
    workspace.run("reid", "use", "demo")
    assert workspace.repro().ran == STAGES
    trained = workspace.metrics()["plain"]["mAP"]

    workspace.run("reid", "use", "demo", "--set", "train.epochs=0")
    assert workspace.repro().ran == STAGES[1:]
    assert workspace.metrics()["plain"]["mAP"] + 20 <= trained < 95
