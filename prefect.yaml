# `prefect deploy --all` sends the checked-out commit to the workers of a pool.
name: reid

build:
  - flows.deploy.pushed_commit:
      id: pushed
      remote: origin

pull:
  - prefect.deployments.steps.git_clone:
      id: clone
      repository: "{{ pushed.address }}"
      commit_sha: "{{ pushed.commit }}"
  # The clone is deleted after the run. The cache, and the checkpoints beside it, must not be.
  - prefect.deployments.steps.run_shell_script:
      directory: "{{ clone.directory }}"
      script: git config --file .dvc/config.local cache.dir ~/.cache/reid-pipeline/dvc

deployments:
  - name: train-eval-worker
    entrypoint: flows.train_eval.train_eval
    parameters:
      push_to: origin
    work_pool:
      name: reid
