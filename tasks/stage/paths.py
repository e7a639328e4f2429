"""Where the stages meet, relative to the workspace."""

from pathlib import Path

PIPELINE = Path("dvc.yaml")
PARAMS = Path("params.yaml")
LOCK = Path("dvc.lock")
PIN = Path("reid-pin.yaml")

DATASET = Path("artifacts/dataset")
MODEL = Path("artifacts/model")
FEATURES = Path("artifacts/features")
CALIBRATION = Path("artifacts/calibration")
RANKINGS = Path("artifacts/rankings")
REPORT = Path("artifacts/report")

TRAIN_CURVE = Path("metrics/train.csv")
METRICS = Path("metrics/eval.json")
PROVENANCE = Path("metrics/made_from.json")
CMC_CURVE = Path("metrics/cmc.csv")
ROC_CURVE = Path("metrics/roc.csv")
QUERY_SCORES = Path("metrics/queries.csv")
