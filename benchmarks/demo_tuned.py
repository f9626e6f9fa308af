"""The demo with every method tuned, by cross-validation on its noisy training set.

python benchmarks/demo_tuned.py
"""

from functools import partial
from pathlib import Path

from curriculum_fa import tune
from curriculum_fa.cli.demo import EPOCHS, digit_learner, noisy_digits, pixel_scores

GRIDS = {"static": {"mu": [0.15, 0.3], "sigma": [0.15, 0.25]}, "hardness": {}, "auto": {}}

if __name__ == "__main__":
    make_learner = partial(digit_learner, noisy_digits())
    result = tune(make_learner, GRIDS, EPOCHS, scores=pixel_scores, controls=False, shorter=(), store=None)
    (Path(__file__).parent / "results" / "demo_tuned.txt").write_text(f"{result}\n")
    print(result)
