"""The command line, each time in a new process, and the widgets."""

import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import make_classification

from curriculum_fa import explain, load_data

from .table import cache_at, duration, row, slow_down, take_turns, timed

COMMAND = "from curriculum_fa.cli import main\nimport sys\nsys.exit(main())"
MATHS = "from curriculum_fa import Normal, Moving, Ranking, Scores, draw, feature_scores, corrupt_arrays"
NO_TORCH = "import atexit, os, sys\natexit.register(lambda: 'torch' in sys.modules and os._exit(1))\n"
# What a user would write in place of `score`.
BY_HAND = """
import sys, pandas
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
table = pandas.read_csv(sys.argv[1])
y = table.pop("y")
probabilities = cross_val_predict(LogisticRegression(), table, y, method="predict_proba")
pandas.DataFrame(probabilities).to_csv(sys.argv[2])
"""


def python(code, *arguments):
    subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True, capture_output=True)


def commands(arguments):
    yield duration(
        "--help, without torch", "command line", "", partial(python, NO_TORCH + COMMAND, "--help"), 7, 1
    )
    yield duration(
        "Importing the maths, without torch", "import", "", partial(python, NO_TORCH + MATHS), 7, 1
    )
    with tempfile.TemporaryDirectory() as name:
        folder, fresh = Path(name), (Path(name, f"out-{number}") for number in itertools.count())

        def command(*words):
            python(COMMAND, *words, "--out", next(fresh))

        def alone(job, size, *words):
            return duration(job, "command line", size, partial(command, *words), 2)

        for n in (100_000, 1000):
            x, y = make_classification(n, 32, n_informative=16, n_classes=10, random_state=0)
            pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y).to_csv(
                table := folder / "table.csv", index=False
            )
            jobs = {
                "ours": lambda run, table=table: command("score", table, "--target", "y"),
                "theirs": lambda run, table=table: python(BY_HAND, table, next(fresh)),
            }
            seconds = take_turns(jobs, 3)
            yield slow_down(
                "score", "command line", f"{n:,} rows", "a scikit-learn script", *seconds.values()
            )
        study = ["--target", "y", "--methods", "auto", "--seeds", 3]
        yield alone("compare, one method, 3 seeds", "1,000 rows", "compare", table, *study)

        cifar = load_data("cifar10", arguments.cifar10)
        for index in range(500):
            (home := folder / "images" / cifar.classes[cifar.y[index]]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(cifar.x[index]).save(home / f"{index}.png")
        with cache_at("off"):
            yield alone("score", "500 images", "score", folder / "images")
        yield alone("lm train", "the sample corpus", "lm", "train", "sample")
        yield alone("demo", "", "demo")


def widgets(arguments):
    """A redraw is the kernel's part: from a control's change to the new picture."""
    for make in (explain.schedules, explain.forgetting, explain.tails, explain.noise):
        seconds, widget = timed(lambda make=make: make().widget())
        controls = [child for child in widget.children if hasattr(child, "options")]
        job, size = f"explain.{make.__name__}", f"{len(controls)} controls"
        yield row(f"{job}: opening", "widget", size, "", seconds, "seconds", seconds=seconds)
        moves = [
            timed(setattr, control, "index", (control.index + 1) % len(control.options))[0]
            for control in controls
            for _ in control.options
        ]
        yield row(
            f"{job}: a redraw", "widget", size, "", 1000 * np.array(moves), "ms", most=100, seconds=moves
        )
