"""AutoCurriculum on regression, on several labels, and on very many examples and classes.

python benchmarks/noisy_targets.py [regression] [labels] [memory]
"""

import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from fastai.callback.core import Callback, CancelTrainException
from fastai.callback.schedule import fit_one_cycle  # noqa: F401
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from fastai.losses import BCEWithLogitsLossFlat, L1LossFlat, MSELossFlat
from fastai.optimizer import OptimWrapper
from fastai.torch_core import set_seed
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.preprocessing import scale
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa

RESULTS, SEEDS = Path(__file__).parent / "results", range(5)


def predictions(x, y, test_x, loss, cb, seed):
    set_seed(seed)
    data = TensorDataset(torch.tensor(x).float(), torch.tensor(y).float())
    dls = DataLoaders(
        DataLoader(data, len(x) // 12, True, drop_last=True), DataLoader(TensorDataset(*data[:2]))
    )
    adam = partial(OptimWrapper, opt=torch.optim.AdamW, fused=True)
    learn = Learner(dls, cfa.mlp(x.shape[1:], y.shape[1]), loss, adam)
    with learn.no_bar(), learn.no_logging():
        learn.fit_one_cycle(24, 0.01, cbs=cb)
    return learn.model(torch.tensor(test_x).float()).detach().numpy()


def summarise(rows, places):
    groups = pd.DataFrame(rows).groupby(["Data", "Targets"], sort=False)
    return groups.agg(lambda values: f"{values.mean():.{places}f} ± {values.sem():.{places}f}")


def regression():
    "The test RMSE, in standard deviations of the target. Wild targets are uniform from -5 to 10 of those."
    rows = []
    sets = {
        "Friedman 1": make_friedman1(3000, noise=1, random_state=0),
        "diabetes": load_diabetes(return_X_y=True),
    }
    for name, (x, y) in sets.items():
        x, y = scale(x), scale(y)[:, None]
        for targets, share in {"clean": 0, "15% wild": 0.15}.items():
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                test, train = np.split(rng.permutation(len(y)), [len(y) // 3])
                given = np.where(rng.random(y.shape) < share, rng.uniform(-5, 10, y.shape), y)
                methods = {"MSE": (MSELossFlat(), None), "L1": (L1LossFlat(), None)}
                row = {"Data": name, "Targets": targets}
                for method, how in (
                    methods | {"MSE with Auto": (MSELossFlat(), cfa.AutoCurriculum())}
                ).items():
                    errors = predictions(x[train], given[train], x[test], *how, seed) - y[test]
                    row[method] = np.sqrt(np.mean(errors**2))
                rows.append(row)
    return summarise(rows, 3)


def labels():
    "The percentage of test digits whose labels are all right: odd, five or more, prime, and with a loop."
    data, rows = cfa.load_data("digits"), []
    sets = [range(1, 10, 2), range(5, 10), (2, 3, 5, 7), (0, 6, 8, 9)]
    y, test_y = (
        np.column_stack([np.isin(digits, each) for each in sets]) for digits in (data.y, data.test_y)
    )
    x, test_x = (images.reshape(len(images), -1) / 128 - 0.6 for images in (data.x, data.test_x))
    for targets, share in {"clean": 0, "15% of each label flipped": 0.15}.items():
        for seed in SEEDS:
            given = y ^ (np.random.default_rng(seed).random(y.shape) < share)
            row = {"Data": "digits", "Targets": targets}
            for method, cb in {"Plain": None, "Auto": cfa.AutoCurriculum()}.items():
                guesses = predictions(x, given, test_x, BCEWithLogitsLossFlat(), cb, seed) > 0
                row[method] = 100 * (guesses == test_y).all(1).mean()
            rows.append(row)
    return summarise(rows, 1)


def memory(n=1_300_000, classes=1000, width=16):
    "The peak that the callback adds in one epoch, cut to 100 steps: its teacher, its draw, and its update."
    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=n)
    x = rng.normal(size=(classes, width)).astype("f")[truth] + 0.3 * rng.standard_normal((n, width), "f")
    y = np.where(rng.random(n) < 0.2, rng.integers(classes, size=n), truth)
    learn = Learner(
        cfa.array_loaders(x, y, x[:2], y[:2], range(classes), 256), torch.nn.Linear(width, classes)
    )

    def cut(cb):
        if cb.iter == 100:
            raise CancelTrainException

    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    cb, before, began = cfa.AutoCurriculum(), peak(), time.process_time()
    with learn.no_bar(), learn.no_logging():
        learn.fit(1, cbs=[cb, Callback(after_step=cut)])
    row = {
        "Examples": n,
        "Classes": classes,
        "Added GiB": peak() - before,
        "Seconds": time.process_time() - began,
    }
    return (
        pd.DataFrame([row | {"Wrong": np.mean(y != truth), "noise_rate": cb.noise_rate}])
        .round(2)
        .set_index("Examples")
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[1:] or ["memory", "regression", "labels"]:  # The peak must be the first part's own
        table = {"regression": regression, "labels": labels, "memory": memory}[part]()
        table.to_csv(RESULTS / f"noisy_targets_{part}.csv")
        print(table.to_string())
