"""Registers reid/train-eval and runs its flow runs: `python -m flows.serve`."""

from prefect.types.entrypoint import EntrypointType

from flows.train_eval import train_eval

if __name__ == "__main__":
    train_eval.serve(
        name="train-eval",
        entrypoint_type=EntrypointType.MODULE_PATH,
        print_starting_message=False,
        pause_on_shutdown=False,
    )
