"""AutoCurriculum against plain shuffling and a perfect filter, at equal steps.

    pip install cleanlab rdata
    python benchmarks/noisy_labels.py --mlbench FOLDER

Each fit adds a row to results/noisy_labels.csv, and is skipped if its row is there.
noisy_labels_tables.py turns the rows into the guide's tables.
"""

import argparse
import functools
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from fastai.callback.schedule import fit_one_cycle  # noqa: F401
from fastai.learner import Learner
from fastai.optimizer import OptimWrapper
from fastai.torch_core import set_seed
from fasttransform import Pipeline
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch import nn

import curriculum_fa as cfa
from curriculum_fa.callback import SamplingCallback
from curriculum_fa.datasets import Data
from curriculum_fa.distributions import Weights
from curriculum_fa.files import write_csv
from curriculum_fa.models import mlp
from curriculum_fa.noise import judge_labels

KEY = ["data", "case", "method", "epochs", "seed"]
GRID = "clean underfit uneven random20 random40 uneven+random40 flip30 shuffle25 gaussian25"
TABLES = {"satellite": ("Satellite", "classes", 4435), "dna": ("DNA", "Class", 2000)}
RACERS = ["vanilla", "selective", "infobatch", "auto", "auto+scores"]
BELLS = ["static 0.25 0.25", "static 0.1 0.3"]


class Setup(NamedTuple):
    cases: str
    seeds: int
    epochs: int
    batch_size: int
    budgets: tuple[int, ...] = ()  # Shorter fits, for the race at 40% random labels
    cnn: bool = False


SETUPS = {
    "digits": Setup(GRID, 10, 32, 128, (2, 3, 4, 6, 8, 12, 16)),
    "satellite": Setup(GRID, 10, 24, 256, (6, 12, 18)),
    "dna": Setup(GRID, 10, 24, 128, (1, 2, 3, 4, 6, 12)),
    "cancer": Setup("clean random40", 10, 24, 64),
    "cifar100": Setup("clean random40", 3, 16, 128),
    "fashion_mnist": Setup("clean random40", 3, 8, 128, (2, 3, 4), cnn=True),
    "cifar10": Setup("clean random40 worst", 3, 12, 128, (3, 4, 6), cnn=True),
}


class StridedCNN(nn.Module):
    "Three strided convolutions and a hidden layer, in bfloat16. Training mirrors half the colour images."

    def __init__(self, shape: tuple[int, ...], n_classes: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after, kernel in (shape[0], 16, 4), (16, 32, 3), (32, 64, 3):
            layers += [
                nn.Conv2d(before, after, kernel, 2, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(True),
            ]
        layers += [
            nn.Flatten(),
            nn.Linear(1024, 128),
            nn.BatchNorm1d(128),
            nn.ReLU(),
            nn.Linear(128, n_classes),
        ]
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.as_subclass(torch.Tensor)
        if self.training and x.shape[1] == 3:
            x[::2] = x[::2].flip(3)
        x = x.contiguous(memory_format=torch.channels_last).bfloat16().sub_(120).div_(64)
        with torch.autocast("cpu", torch.bfloat16):
            return self.layers(x).float()


@dataclass(eq=False, repr=False)
class Filter(SamplingCallback):
    weights: np.ndarray

    def distribution(self, pos: float) -> Weights:
        return Weights(self.weights)


def teacher_features(x: np.ndarray) -> np.ndarray:
    dls = cfa.array_loaders(x, np.arange(len(x)) % 2, x[:2], [0, 1])
    with torch.autocast("cpu", torch.bfloat16):
        return cfa.teacher_features(dls, "resnet18.a1_in1k", size=96, cache=False)  # It is timed


@functools.cache
def load(name: str) -> Data:
    if name == "cancer":
        x, y = load_breast_cancer(return_X_y=True)
        x, test_x, y, test_y = train_test_split(x, y, train_size=400, stratify=y, random_state=0)
        return Data(x, y, test_x, test_y, ["malignant", "benign"])
    if name in TABLES:
        import rdata

        title, label, size = TABLES[name]
        table = rdata.read_rda(options.mlbench / f"{title}.rda", default_encoding="ascii")[title]
        y, classes = pd.factorize(table.pop(label))
        x, test_x, y, test_y = train_test_split(
            table.to_numpy(float), y, train_size=size, stratify=y, random_state=0
        )
        return Data(x, y, test_x, test_y, list(classes))
    data = cfa.load_data(name, getattr(options, name.removesuffix("n"), None))
    if name == "cifar100":  # A fifth of the images, as a pretrained network's features
        x, test_x = teacher_features(data.x[::5]), teacher_features(data.test_x[::5])
        return Data(x, data.y[::5], test_x, data.test_y[::5], data.classes)
    size = 20_000 if name == "fashion_mnist" else 25_000  # So that two CPU cores can finish
    return data._replace(x=data.x[:size], y=data.y[:size])


@functools.cache
def cifar_features() -> tuple[np.ndarray, float]:
    began = time.process_time()
    return teacher_features(load("cifar10").x), time.process_time() - began


@functools.cache
def informed_predictions(name: str) -> np.ndarray:
    "Out-of-fold predictions of students that were trained on the true labels."
    return Trial(name, "clean", 0).out_of_fold(SETUPS[name].epochs)


class Trial:
    "One data set, spoilt in one way with one seed."

    def __init__(self, name: str, case: str, seed: int) -> None:
        self.name, self.case, self.seed, self.setup = name, case, seed, SETUPS[name]
        data = load(name)
        rows = np.arange(len(data.y))
        if options.validation:
            rows, held = train_test_split(rows, test_size=0.2, random_state=seed)
            data = data._replace(test_x=data.x[held], test_y=data.y[held])
        if case.startswith("uneven"):
            rng, sizes = np.random.default_rng(seed), np.bincount(data.y[rows])
            wanted = rng.permutation(np.geomspace(sizes.min(), sizes.min() / 20, len(sizes))).round()
            rows = np.concatenate([rows[data.y[rows] == k][: int(size)] for k, size in enumerate(wanted)])
        x, y, self.bad = data.x[rows], data.y[rows], np.zeros(len(rows), dtype=bool)
        if case == "worst":
            y = load("cifar10n").y[rows]
            self.bad = y != data.y[rows]
        elif case[-1].isdigit():
            spoilt = cfa.corrupt_arrays(x, y, case[:-2].removeprefix("uneven+"), int(case[-2:]) / 100, seed)
            x, y, self.bad = spoilt.x, spoilt.y, spoilt.bad
        self.data, self.rows = data._replace(x=x, y=y), rows

    @functools.cached_property
    def scores(self) -> cfa.Scores:
        "From a pretrained network for CIFAR-10, and otherwise from the inputs themselves."
        features, seconds = cifar_features() if self.name == "cifar10" else (None, 0)
        began = time.process_time()
        x = self.data.x if features is None else features[self.rows]
        scores = cfa.feature_scores(x, self.data.y, seed=self.seed)
        scores.seconds = seconds + time.process_time() - began
        return scores

    def fit(
        self, epochs: int, cb: Any, test_x: np.ndarray, rows: Any = slice(None)
    ) -> tuple[np.ndarray, float]:
        "The probabilities for `test_x` after a fit on `rows`, and the fit's CPU seconds."
        set_seed(self.seed)
        x, y, classes = self.data.x[rows], self.data.y[rows], self.data.classes
        # Nothing is chosen during a fit, so two training examples stand in for a validation set.
        dls = cfa.array_loaders(x, y, x[:2], y[:2], classes, self.setup.batch_size)
        if self.setup.cnn:  # It scales the bytes itself, in half the time
            dls.train.after_batch = dls.valid.after_batch = Pipeline()
        shape, widths = dls.train_ds.shape, (4,) if self.case == "underfit" else (128, 128)
        model = StridedCNN(shape, len(classes)) if self.setup.cnn else mlp(shape, len(classes), widths)
        adam = functools.partial(OptimWrapper, opt=torch.optim.AdamW, fused=True, betas=(0.9, 0.99))
        learn = Learner(dls, model, opt_func=adam)
        with learn.no_bar(), learn.no_logging():
            began = time.process_time()
            learn.fit_one_cycle(epochs, 1e-2, cbs=cb)
            seconds = time.process_time() - began
            return learn.get_preds(dl=dls.test_dl(test_x, bs=500))[0].numpy(), seconds

    def out_of_fold(self, epochs: int) -> np.ndarray:
        x, y = self.data.x, self.data.y
        probabilities = np.zeros((len(y), len(self.data.classes)))
        for train, held in StratifiedKFold(5, shuffle=True, random_state=self.seed).split(x, y):
            probabilities[held] = self.fit(epochs, None, x[held], train)[0]
        return probabilities

    def cleanlab(self, epochs: int) -> dict:
        from cleanlab.rank import get_label_quality_scores

        y, probabilities = self.data.y, self.out_of_fold(epochs)
        rankings = "self_confidence", "normalized_margin", "confidence_weighted_entropy"
        qualities = [get_label_quality_scores(y, probabilities, method=ranking) for ranking in rankings]
        return {"precision": max(average_precision_score(self.bad, -quality) for quality in qualities)}

    def callback(self, method: str) -> Any:
        if method.startswith("static"):
            return cfa.StaticNormal(self.scores, *map(float, method.split()[1:]))
        if method.startswith("auto"):
            return cfa.AutoCurriculum(self.scores if method == "auto+scores" else None)
        if method == "informed":
            opinion = informed_predictions(self.name).clip(1e-12)
            return Filter(1 - judge_labels(opinion, self.data.y, [self.bad.mean()]).wrong)
        others = {
            "filter": Filter(~self.bad),
            "selective": cfa.SelectiveBackprop(),
            "infobatch": cfa.InfoBatch(),
        }
        return others.get(method)

    def run(self, method: str, epochs: int) -> dict:
        if method == "cleanlab":
            return self.cleanlab(epochs)
        cb, truth = self.callback(method), self.data.test_y
        probabilities, seconds = self.fit(epochs, cb, self.data.test_x)
        row = {
            "accuracy": 100 * np.mean(probabilities.argmax(1) == truth),
            "balanced": 100 * balanced_accuracy_score(truth, probabilities.argmax(1)),
            "seconds": seconds,
            "bad": self.bad.mean(),
        }
        if method == "auto+scores":
            row["scoring"] = self.scores.seconds
        if method.startswith("auto"):
            row["noise_rate"] = cb.noise_rate
            if self.bad.any():
                ranked = cb.suspects(len(self.bad)).index
                row["precision"] = average_precision_score(self.bad[ranked], -np.arange(len(ranked)))
        return row


def plan(name: str, case: str, seed: int) -> list[tuple[str, int]]:
    "The methods to run, each with its number of epochs."
    setup, methods = SETUPS[name], ["vanilla", "auto", "auto+scores"]
    if case.startswith(("random", "flip", "worst")):
        methods += ["informed"] * (name not in ("cancer", "cifar100") and not options.validation)
        # Five more fits of a CNN are dear, so they get one seed.
        methods += ["cleanlab"] * (seed < (1 if setup.cnn else 3))
    methods += ["filter"] * any(noise in case for noise in ("random", "flip", "worst"))
    methods += BELLS * (case == "worst")
    runs = [(method, setup.epochs // (4 if case == "underfit" else 1)) for method in methods]
    if case == "random40" and setup.budgets:
        runs += [(method, epochs) for epochs in setup.budgets for method in RACERS]
        runs += [("filter", epochs) for epochs in setup.budgets[: 1 if setup.cnn else None]]
        runs += [("selective", setup.epochs), ("infobatch", setup.epochs)]
        runs += [("vanilla", 2 * setup.epochs)] * (not setup.cnn)
    return runs


def main() -> None:
    torch.set_num_threads(1)
    rows = pd.read_csv(options.out).to_dict("records") if options.out.exists() else []
    done = {tuple(row[column] for column in KEY) for row in rows}
    for name in options.data:
        for seed in range(min(SETUPS[name].seeds, options.seeds)):
            for case in [case for case in SETUPS[name].cases.split() if case in (options.cases or [case])]:
                trial = Trial(name, case, seed)
                for method, epochs in plan(name, case, seed):
                    key = (name, case, method, epochs, seed)
                    if key not in done and method.split()[0] in (options.methods or method.split()):
                        rows.append(dict(zip(KEY, key, strict=True)) | trial.run(method, epochs))
                        write_csv(pd.DataFrame(rows).sort_values(KEY).round(4), options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--cases", nargs="+", choices=[*GRID.split(), "worst"])
    parser.add_argument("--methods", nargs="+", choices=[*RACERS, "filter", "informed", "static", "cleanlab"])
    parser.add_argument("--seeds", type=int, default=10, help="at most this many")
    parser.add_argument("--validation", action="store_true", help="test on a fifth of the training set")
    parser.add_argument(
        "--mlbench",
        type=Path,
        default="/usr/lib/R/site-library/mlbench/data",
        help="the folder of Satellite.rda and DNA.rda, from R's mlbench package (Debian's r-cran-mlbench)",
    )
    for name in "fashion_mnist", "cifar10", "cifar100":
        parser.add_argument(f"--{name}", type=Path, help="a local copy, as for load_data")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "noisy_labels.csv")
    options = parser.parse_args()
    if options.validation and options.out == parser.get_default("out"):
        parser.error("--validation needs an --out of its own")
    main()
