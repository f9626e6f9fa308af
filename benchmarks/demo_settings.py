"""Choose the demo's settings by cross-validation on its noisy training set.

python benchmarks/demo_settings.py
"""

from functools import partial
from pathlib import Path

from curriculum_fa import tune
from curriculum_fa.experiment.demo import EPOCHS, digit_learner, noisy_digits, pixel_scores
from curriculum_fa.files import write_csv

GRIDS = {
    "standard": {"start": [0.2, 0.5], "pace": [0.5, 1.0]},
    "static": {"mu": [0.15, 0.3], "sigma": [0.15, 0.25]},
    "moving": {"end": [0.3, 0.45], "sigma": [0.15, 0.25]},
}

if __name__ == "__main__":
    make_learner = partial(digit_learner, noisy_digits())
    result = tune(make_learner, GRIDS, EPOCHS, 1, scores=pixel_scores, controls=False, shorter=(), store=None)
    write_csv(result.trials.round(4), Path(__file__).parent / "results" / "demo_settings.csv")
    print(result.best)
