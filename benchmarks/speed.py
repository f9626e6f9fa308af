"""Drawing, scoring and fitting, each beside its usual alternative in one run.

    python benchmarks/speed.py [draw] [scoring] [fit] [memory] [--cifar10 PATH]

One thread, timed by process CPU time, with the rivals taking turns. Each part writes results/speed_PART.csv.
"""

import argparse
import gc
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from fastai.callback.core import Callback, CancelTrainException
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from fastai.losses import CrossEntropyLossFlat
from fastai.tabular.all import CategoryBlock, TabularDataLoaders, tabular_learner
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

import curriculum_fa as cfa
from curriculum_fa.files import write_csv


def timed(job, *arguments):
    gc.collect()
    start = time.process_time()
    result = job(*arguments)
    return time.process_time() - start, result


def summary(rows, by):
    groups = pd.DataFrame(rows).groupby(by, sort=False)
    table = groups.agg(["mean", "sem"])
    table.columns = [name if figure == "mean" else f"{name} SE" for name, figure in table.columns]
    return table.map(lambda value: float(f"{value:.4g}")).assign(runs=groups.size()).reset_index()


def draw(arguments):
    rows = []
    for n, seeds in ((10**4, 20), (10**6, 10), (10**7, 3)):
        p = cfa.project(cfa.Normal(0.3, 0.3), n)
        for seed in range(seeds):
            torch.manual_seed(seed)
            theirs, _ = timed(list, WeightedRandomSampler(p, n))
            ours, _ = timed(cfa.draw, p, n, seed)
            rows.append({"examples": n, "torch s": theirs, "ours s": ours, "speed-up": theirs / ours})
    return summary(rows, "examples")


def svm_probabilities(x, y):
    # Deprecated, but it is the thesis's, and finds wrong labels better than its replacement does.
    with warnings.catch_warnings(action="ignore"):
        return SVC(probability=True, random_state=0).fit(x, y).predict_proba(x)


def scoring(arguments):
    cifar, digits = cfa.load_data("cifar10", arguments.cifar10), load_digits()
    some = np.random.default_rng(0).permutation(len(cifar.y))[:10_000]
    images, labels = cifar.x[some], cifar.y[some]
    loaders = cfa.array_loaders(images, labels, images[:10], labels[:10])
    features, rows = cfa.teacher_features(loaders, "resnet18.a1_in1k", size=96), []
    for data, x, y in [
        ("digits, pixels", digits.data, digits.target),
        ("CIFAR-10, ResNet-18 features", features[:3000], labels[:3000]),
        ("CIFAR-10, ResNet-18 features", features, labels),
    ]:
        for seed in range(3):
            noisy = cfa.corrupt_arrays(x, y, "random", 0.4, seed=seed)
            theirs, probabilities = timed(svm_probabilities, x, noisy.y)
            ours, scores = timed(cfa.feature_scores, x, noisy.y)
            quality = {
                "SVM AUROC": roc_auc_score(noisy.bad, -probabilities[np.arange(len(y)), noisy.y]),
                "our AUROC": roc_auc_score(noisy.bad, scores.difficulty),
            }
            times = {"SVM s": theirs, "ours s": ours, "speed-up": theirs / ours}
            rows.append({"data": data, "examples": len(y), **times, **quality})
    return summary(rows, ["data", "examples"])


def learners(n):
    x, y = make_classification(n + 500, 32, n_informative=16, n_classes=10, random_state=0)
    x = x.astype(np.float32)
    train, valid = (
        TensorDataset(torch.tensor(x[at]), torch.tensor(y[at])) for at in np.split(np.arange(len(y)), [n])
    )
    for name, dls in {
        "from_dsets": DataLoaders.from_dsets(train, valid, bs=64, num_workers=0),
        "torch DataLoader": DataLoaders(DataLoader(train, 64, shuffle=True), DataLoader(valid, 64)),
        "array_loaders": cfa.array_loaders(x[:n], y[:n], x[n:], y[n:], bs=64),
    }.items():
        model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10))
        yield name, Learner(dls, model, CrossEntropyLossFlat())
    frame = pd.DataFrame(x).add_prefix("x")
    options = {"cont_names": list(frame), "y_names": "y", "y_block": CategoryBlock(), "bs": 64}
    dls = TabularDataLoaders.from_df(frame.assign(y=y), valid_idx=list(range(n, len(y))), **options)
    yield "TabularDataLoaders", tabular_learner(dls, layers=[64])


def fit(arguments, n=20_000):
    difficulty, rows = np.random.default_rng(0).random(n), []
    methods = {
        "MovingNormal": lambda seed: cfa.MovingNormal(difficulty, seed=seed),
        "TrainingDynamics": lambda seed: cfa.TrainingDynamics(seed=seed),
    }
    for loader, learn in learners(n):
        with learn.no_bar(), learn.no_logging():
            learn.fit(1, cbs=cfa.Vanilla())
            for seed in range(8):
                plain, _ = timed(learn.fit, 3)
                for name, make in methods.items():
                    seconds, _ = timed(lambda cb, learn=learn: learn.fit(3, cbs=cb), make(seed))
                    rows.append(
                        {"loader": loader, "callback": name, "plain s": plain, "ratio": seconds / plain}
                    )
    return summary(rows, ["loader", "callback"])


def memory(arguments, n=20_000_000):
    dataset = TensorDataset(torch.zeros(n, 1), torch.arange(n) % 10)
    dls = DataLoaders(DataLoader(dataset, 1024), DataLoader(TensorDataset(*dataset[:2]), 2))
    learn, held = Learner(dls, torch.nn.Linear(1, 10), CrossEntropyLossFlat()), []

    class Measure(Callback):
        def after_step(self):
            raise CancelTrainException  # The whole epoch is drawn by now; training on it would only take time

        def after_epoch(self):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0] / n)

    tracemalloc.start()
    with learn.no_bar(), learn.no_logging():
        learn.fit(2, cbs=[cfa.MovingNormal(np.random.default_rng(0).random(n), seed=0), Measure()])
    peak = tracemalloc.get_traced_memory()[1] / n
    tracemalloc.stop()
    return pd.DataFrame([{"examples": n, "bytes each between epochs": max(held), "at the peak": peak}]).round(
        1
    )


def main():
    parts = {part.__name__: part for part in (draw, scoring, fit, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cifar10", help="a local copy")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.parts:
        with threadpool_limits(1):
            table = parts[name](arguments)
        print(table.to_string(index=False), flush=True)
        write_csv(table, Path(__file__).parent / "results" / f"speed_{name}.csv")


if __name__ == "__main__":
    main()
