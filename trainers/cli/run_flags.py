"""The flags that both training binaries have."""

from absl import flags


def define_run() -> None:
    flags.DEFINE_string("workdir", None, "Holds the checkpoint, the logs and model.keras.")
    flags.DEFINE_float("minutes", None, "The time budget, counted across resumes.")
    flags.DEFINE_integer("steps", None, "A budget in steps instead, which makes a run repeatable.")
    flags.DEFINE_float("learning_rate", None, "The peak rate. Default: the scheme's.", 1e-12)
