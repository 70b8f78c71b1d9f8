"""A process that helps to train a model. `mrmend.training.team` starts it and gives its orders."""

import json
import os
import sys
from pathlib import Path

from mrmend.training import team
from mrmend.training.hardware import reuse_freed_memory
from mrmend.training.loop import Run
from mrmend.training.recipe import Recipe


def main() -> None:
    reuse_freed_memory()
    job = json.loads(sys.stdin.readline())
    recipe, folder, rank, size = (
        Recipe(**job["recipe"]),
        Path(job["folder"]),
        job["rank"],
        job["size"],
    )
    run = Run("follower", recipe, job["scans"], folder, job["start"], size, rank)
    print(f"\n{team.READY}", end="", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # The leader reads no further.
    average = team.join(job["meeting"], rank, size, run.trainer.objective)
    for order in sys.stdin:
        step, rate = json.loads(order)
        run.step(step, rate, average)


if __name__ == "__main__":
    main()
