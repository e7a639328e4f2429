# The only description of the pipeline. A stage lists exactly the files that it reads and the code
# that it imports; tests/pipeline/test_dependencies.py says which line to add or remove.
stages:
  prepare:
    cmd: python -m tasks.prepare
    deps:
      - ${data.source}
      - tasks/__init__.py
      - tasks/prepare.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/config/__init__.py
      - reid_core/config/data.py
      - reid_core/config/evaluate.py
      - reid_core/config/frame_gap.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/features_format.py
      - reid_core/data/images.py
      - reid_core/data/label_columns.py
      - reid_core/data/preparation
      - reid_core/data/sources
      - reid_core/errors.py
      - reid_core/machine.py
      - reid_core/progress.py
      - reid_core/retrieval/__init__.py
      - reid_core/retrieval/protocol.py
      - reid_core/storage
    params: [data, evaluate.min_frame_gap]
    outs: [artifacts/dataset]

  train:
    cmd: python -m tasks.train
    deps:
      - artifacts/dataset
      - ${model.init_from}
      - tasks/__init__.py
      - tasks/checkpoints.py
      - tasks/dvc_files.py
      - tasks/stage
      - tasks/train.py
      - reid_core/__init__.py
      - reid_core/config/__init__.py
      - reid_core/config/frame_gap.py
      - reid_core/config/loss.py
      - reid_core/config/model.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/train.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/images.py
      - reid_core/data/label_columns.py
      - reid_core/errors.py
      - reid_core/evaluation/__init__.py
      - reid_core/evaluation/scores.py
      - reid_core/losses
      - reid_core/machine.py
      - reid_core/models/__init__.py
      - reid_core/models/backbone.py
      - reid_core/models/compute.py
      - reid_core/models/drop_path.py
      - reid_core/models/extra
      - reid_core/models/families.py
      - reid_core/models/network.py
      - reid_core/models/non_local.py
      - reid_core/models/pretrained.py
      - reid_core/models/start.py
      - reid_core/models/store.py
      - reid_core/onnx_runtime.py
      - reid_core/progress.py
      - reid_core/retrieval/__init__.py
      - reid_core/retrieval/distances.py
      - reid_core/retrieval/engines
      - reid_core/retrieval/protocol.py
      - reid_core/retrieval/ranking.py
      - reid_core/retrieval/rankings_file.py
      - reid_core/storage
      - reid_core/training
    params: [model, loss, train]
    outs: [artifacts/model]
    plots:
      - metrics/train.csv: {cache: false, x: step, y: loss, title: Training loss}

  extract:
    cmd: python -m tasks.extract
    deps:
      - artifacts/dataset
      - artifacts/model
      - tasks/__init__.py
      - tasks/checkpoints.py
      - tasks/dvc_files.py
      - tasks/extract.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/config/__init__.py
      - reid_core/config/extract.py
      - reid_core/config/model.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/features_format.py
      - reid_core/data/images.py
      - reid_core/errors.py
      - reid_core/extraction.py
      - reid_core/machine.py
      - reid_core/models/__init__.py
      - reid_core/models/backbone.py
      - reid_core/models/compute.py
      - reid_core/models/describing.py
      - reid_core/models/drop_path.py
      - reid_core/models/extra
      - reid_core/models/families.py
      - reid_core/models/network.py
      - reid_core/models/non_local.py
      - reid_core/models/store.py
      - reid_core/progress.py
      - reid_core/storage
    params: [extract]
    outs: [artifacts/features]

  calibrate:
    cmd: python -m tasks.calibrate
    deps:
      - artifacts/features
      - tasks/__init__.py
      - tasks/calibrate.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/calibration
      - reid_core/config/__init__.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/feature_files.py
      - reid_core/data/features_format.py
      - reid_core/data/label_columns.py
      - reid_core/errors.py
      - reid_core/machine.py
      - reid_core/progress.py
      - reid_core/retrieval/__init__.py
      - reid_core/retrieval/distances.py
      - reid_core/storage
    params: []
    outs: [artifacts/calibration]

  rerank:
    cmd: python -m tasks.rerank
    deps:
      - artifacts/features
      - tasks/__init__.py
      - tasks/rerank.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/config/__init__.py
      - reid_core/config/evaluate.py
      - reid_core/config/frame_gap.py
      - reid_core/config/rerank.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/feature_files.py
      - reid_core/data/features.py
      - reid_core/data/features_format.py
      - reid_core/data/label_columns.py
      - reid_core/errors.py
      - reid_core/machine.py
      - reid_core/onnx_runtime.py
      - reid_core/progress.py
      - reid_core/retrieval
      - reid_core/storage
    params: [rerank, evaluate.min_frame_gap]
    outs: [artifacts/rankings]

  evaluate:
    cmd: python -m tasks.evaluate
    deps:
      - artifacts/features
      - artifacts/rankings
      - tasks/__init__.py
      - tasks/evaluate.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/config/__init__.py
      - reid_core/config/evaluate.py
      - reid_core/config/frame_gap.py
      - reid_core/config/runtime.py
      - reid_core/config/section.py
      - reid_core/config/yaml_file.py
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/feature_files.py
      - reid_core/data/features.py
      - reid_core/data/features_format.py
      - reid_core/data/label_columns.py
      - reid_core/errors.py
      - reid_core/evaluation/__init__.py
      - reid_core/evaluation/labels.py
      - reid_core/evaluation/provenance.py
      - reid_core/evaluation/roc.py
      - reid_core/evaluation/scores.py
      - reid_core/evaluation/spreadsheet.py
      - reid_core/evaluation/summary.py
      - reid_core/evaluation/tables.py
      - reid_core/machine.py
      - reid_core/progress.py
      - reid_core/retrieval/__init__.py
      - reid_core/retrieval/comparison.py
      - reid_core/retrieval/distances.py
      - reid_core/retrieval/protocol.py
      - reid_core/retrieval/rankings_file.py
      - reid_core/storage
    params: [evaluate]
    metrics:
      - metrics/eval.json: {cache: false}
      - metrics/made_from.json: {cache: false}
    plots:
      - metrics/cmc.csv: {cache: false, x: rank, y: plain, title: CMC}
      - metrics/roc.csv: {cache: false, x: fpr, y: tpr, title: ROC}
      - metrics/queries.csv: {cache: false, x: plain_ap, y: reranked_ap, template: scatter, title: AP of each query}

  report:
    cmd: python -m tasks.report
    deps:
      - artifacts/dataset
      - artifacts/model
      - artifacts/features
      - artifacts/rankings
      - metrics/train.csv
      - metrics/eval.json
      - metrics/made_from.json
      - metrics/cmc.csv
      - metrics/roc.csv
      - metrics/queries.csv
      - tasks/__init__.py
      - tasks/report.py
      - tasks/stage
      - reid_core/__init__.py
      - reid_core/config
      - reid_core/data/__init__.py
      - reid_core/data/dataset.py
      - reid_core/data/feature_files.py
      - reid_core/data/features.py
      - reid_core/data/features_format.py
      - reid_core/data/images.py
      - reid_core/data/label_columns.py
      - reid_core/errors.py
      - reid_core/evaluation/__init__.py
      - reid_core/evaluation/labels.py
      - reid_core/evaluation/per_query.py
      - reid_core/evaluation/scores.py
      - reid_core/evaluation/spreadsheet.py
      - reid_core/machine.py
      - reid_core/models/__init__.py
      - reid_core/models/backbone.py
      - reid_core/models/drop_path.py
      - reid_core/models/extra
      - reid_core/models/families.py
      - reid_core/models/network.py
      - reid_core/models/non_local.py
      - reid_core/models/store.py
      - reid_core/progress.py
      - reid_core/report
      - reid_core/retrieval/__init__.py
      - reid_core/retrieval/comparison.py
      - reid_core/retrieval/distances.py
      - reid_core/retrieval/protocol.py
      - reid_core/retrieval/rankings_file.py
      - reid_core/storage
    params: [data, model, loss, train, extract, rerank, evaluate, report]
    outs: [artifacts/report]

plots:
  - Plain against re-ranked:
      title: CMC, plain and re-ranked
      x: rank
      y:
        metrics/cmc.csv: [plain, reranked]
      y_label: queries matched, %
  - Learning rate:
      x: step
      y:
        metrics/train.csv: lr
