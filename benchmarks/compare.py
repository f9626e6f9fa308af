"""How often `compare` declares a difference that is not there.

python benchmarks/compare.py
"""

import json
from pathlib import Path

import numpy as np

from curriculum_fa import Comparison
from curriculum_fa.experiment.statistics import mean_and_error


def false_differences(methods, seeds, test_size=None, trials=1000):
    """Share of studies of equally good methods in which any is called better or worse."""
    rng = np.random.default_rng([methods, seeds])
    declared = []
    for _ in range(trials):
        shape = methods, seeds
        values = (
            rng.binomial(test_size, 0.9, shape) / test_size if test_size else rng.normal(0.9, 0.01, shape)
        )
        records = [
            dict(method=str(method), seed=seed, status="finished", test=None, curve=[{"accuracy": value}])
            for (method, seed), value in np.ndenumerate(values)
        ]
        verdicts = Comparison(records, "0", "accuracy", True).table()["verdict"]
        declared.append(verdicts.str.match("better|worse").any())
    return dict(
        methods=methods, seeds=seeds, test_size=test_size, trials=trials, rate=mean_and_error(declared)
    )


if __name__ == "__main__":
    results = {
        "pairs": "mean and standard error",
        "false_differences": [
            false_differences(*case) for case in [(2, 5), (5, 3), (5, 5), (10, 10), (5, 3, 100), (5, 5, 100)]
        ],
    }
    text = json.dumps(results, indent=1)
    (Path(__file__).parent / "results" / "compare.json").write_text(text + "\n")
    print(text)
