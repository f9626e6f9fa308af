"""AutoCurriculum beside plain training, its rivals and a perfect filter.

    pip install cleanlab rdata transformers
    python -m benchmarks.noisy_labels

Each fit adds a row to results/noisy_labels.csv, and is skipped if its row is there. Several processes may
work on different --data at once. noisy_labels_tables.py turns the rows into the guide's tables and figure.
"""

import argparse
import functools
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from fastai.optimizer import OptimWrapper
from fastai.torch_core import set_seed
from fastai.vision.all import vision_learner
from fasttransform import Pipeline
from joblib import Memory
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import average_precision_score, balanced_accuracy_score, log_loss
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa
from benchmarks import noisy_data

KEY = ["data", "case", "seed", "method", "epochs"]
MEASURES = [
    "valid",
    "accuracy",
    "balanced",
    "log_loss",
    "subgroup",
    "seconds",
    "wrong",
    "rate",
    "low",
    "high",
    "precision",
]
RESULTS = Path(__file__).parent / "results" / "noisy_labels.csv"
GRID = "clean random05 random10 random20 random40 flip30 missed30"
FEWER = "clean random10 random40 flip30"


class Setup(NamedTuple):
    cases: str
    seeds: int
    epochs: int
    batch_size: int
    student: str = "mlp"


SETUPS = {
    "digits": Setup(GRID, 3, 32, 128),
    "dna": Setup(GRID, 3, 24, 128),
    "satellite": Setup(GRID, 3, 24, 256),
    "letter": Setup(FEWER, 2, 24, 256),
    "cancer": Setup("clean random40", 5, 24, 64),
    "vehicle": Setup("clean random20", 5, 24, 64),
    "pima": Setup("clean", 5, 24, 64),
    "overlap": Setup("clean", 3, 24, 64),
    "subgroup": Setup("clean", 3, 24, 64),
    "wide_subgroup": Setup("clean", 3, 24, 64),
    "wide": Setup("random50", 3, 24, 64),
    "rare": Setup("missed30", 3, 24, 256),
    "cifar100": Setup("clean random40", 2, 16, 256),
    "fashion_mnist": Setup("clean random40", 2, 8, 128, "cnn"),
    "cifar10": Setup("worst clean aggregate", 2, 12, 128, "cnn"),
    "mammals": Setup("random38 clean", 2, 3, 64, "resnet"),
    "masc": Setup("random38 clean", 2, 3, 32, "encoder"),
    # These three shaped no choice in the method.
    "spam": Setup(FEWER, 3, 24, 256),
    "vowel": Setup(FEWER, 3, 48, 128),
    "shuttle": Setup(FEWER, 3, 24, 256),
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


class Encoder(nn.Module):
    "A small pretrained text encoder with a classification head, in bfloat16."

    def __init__(self, n_classes: int) -> None:
        from transformers import AutoModelForSequenceClassification

        super().__init__()
        self.model = AutoModelForSequenceClassification.from_pretrained(
            noisy_data.ENCODER, num_labels=n_classes
        )
        self.model.base_model.embeddings.requires_grad_(False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return self.model(tokens, attention_mask=tokens > 0).logits.float()


class Student(ClassifierMixin, BaseEstimator):
    "The model and recipe of a data set, in the form that cleanlab takes."

    def __init__(self, name: str, seed: int, epochs: int, cb: Any = None) -> None:
        self.name, self.seed, self.epochs, self.cb = name, seed, epochs, cb

    def _learner(self, x: np.ndarray, y: np.ndarray) -> Learner:
        setup, classes = SETUPS[self.name], noisy_data.load(self.name).classes
        adam = functools.partial(OptimWrapper, opt=torch.optim.AdamW, fused=True, betas=(0.9, 0.99))
        # Nothing is chosen during a fit, so two training examples stand in for a validation set.
        if setup.student == "encoder":
            train, valid = (TensorDataset(torch.tensor(x[:n]), torch.tensor(y[:n])) for n in (None, 2))
            dls = DataLoaders(DataLoader(train, setup.batch_size, True), DataLoader(valid))
            return Learner(dls, Encoder(len(classes)), nn.CrossEntropyLoss(), adam, lr=2e-4)
        dls = cfa.array_loaders(x, y, x[:2], y[:2], classes, setup.batch_size)
        if setup.student == "resnet":
            learn = vision_learner(dls, "resnet18.a1_in1k", normalize=False)
            body = learn.model[0].to(memory_format=torch.channels_last)
            forward = torch.autocast("cpu", torch.bfloat16)(body.forward)
            body.forward = lambda images: forward(images.as_subclass(torch.Tensor)).float()
            return learn
        if setup.student == "cnn":  # It scales the bytes itself, in half the time
            dls.train.after_batch = dls.valid.after_batch = Pipeline()
        model = (StridedCNN if setup.student == "cnn" else cfa.mlp)(dls.train_ds.shape, len(classes))
        return Learner(dls, model, opt_func=adam, lr=0.01)

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Student":
        set_seed(self.seed)
        self.learn_ = learn = self._learner(x, y)
        fit = learn.fine_tune if SETUPS[self.name].student == "resnet" else learn.fit_one_cycle
        with learn.no_bar(), learn.no_logging():
            began = time.process_time()
            fit(self.epochs, cbs=self.cb)
            self.seconds_ = time.process_time() - began
        return self

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        dls, model = self.learn_.dls, self.learn_.model.eval()
        batches = (
            dls.test_dl(x, bs=500) if hasattr(dls.train, "after_batch") else zip(torch.tensor(x).split(500))
        )
        with torch.no_grad():
            return torch.cat([model(batch) for (batch,) in batches]).double().softmax(1).numpy()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_proba(x).argmax(1)


@functools.cache
def pretrained_features(name: str) -> np.ndarray:
    return Memory(noisy_data.paths.cache, verbose=0).cache(noisy_data.resnet_features)(
        noisy_data.load(name).x
    )


class Trial:
    "One data set, spoilt in one way with one seed."

    def __init__(self, name: str, case: str, seed: int, validation: bool) -> None:
        self.name, self.seed, self.setup, data = name, seed, SETUPS[name], noisy_data.load(name)
        self.rows, valid, labels = noisy_data.spoil(name, case, seed)
        self.x, self.y, self.truth = data.x[self.rows], labels[self.rows], data.y[self.rows]
        self.valid = data.x[valid], labels[valid]
        self.test = (data.x[valid], data.y[valid]) if validation else (data.test_x, data.test_y)

    @functools.cached_property
    def scores(self) -> cfa.Scores:
        "From a pretrained network for photographs, and otherwise from the inputs themselves."
        photographs = self.name in ("cifar10", "mammals")
        features = pretrained_features(self.name)[self.rows] if photographs else self.x
        return cfa.feature_scores(features, self.y, seed=self.seed)

    def fit(self, method: str, epochs: int) -> Student:
        if method == "cleanlab":
            from cleanlab.classification import CleanLearning

            student = Student(self.name, self.seed, epochs)
            cleaner = CleanLearning(student, seed=self.seed, find_label_issues_kwargs={"n_jobs": 1})
            return cleaner.fit(self.x, self.y).clf
        cb = {
            "shuffle": lambda: cfa.Vanilla(balance="none"),
            "gce": cfa.GCE,
            "elr": cfa.ELR,
            "smoothing": cfa.LabelSmoothing,
            "drop": lambda: cfa.DropSuspects(self.scores),
            "auto": cfa.AutoCurriculum,
            "auto-scored": lambda: cfa.AutoCurriculum(self.scores),
            "auto-sampling": lambda: cfa.AutoCurriculum(relabel=False),
            "filter": lambda: cfa.Curriculum(np.zeros(len(self.y)), cfa.Weights(self.y == self.truth)),
        }.get(method, list)()
        return Student(self.name, self.seed, epochs, cb).fit(
            self.x, self.truth if method == "true" else self.y
        )

    def run(self, method: str, epochs: int) -> dict:
        student, (test_x, test_y), wrong = self.fit(method, epochs), self.test, self.y != self.truth
        probabilities = student.predict_proba(test_x)
        right = probabilities.argmax(1) == test_y
        row = {
            "valid": 100 * student.score(*self.valid),
            "accuracy": 100 * right.mean(),
            "balanced": 100 * balanced_accuracy_score(test_y, probabilities.argmax(1)),
            "log_loss": log_loss(test_y, probabilities, labels=range(probabilities.shape[1])),
            "seconds": student.seconds_,
            "wrong": wrong.mean(),
        }
        if "subgroup" in self.name:
            row["subgroup"] = 100 * right[test_x[:, 1] == 1].mean()
        if isinstance(cb := student.cb, cfa.AutoCurriculum):
            row["rate"], (row["low"], row["high"]) = cb.noise_rate, cb.noise_interval
            if wrong.any():
                ranked = cb.suspects(len(wrong)).index
                row["precision"] = average_precision_score(wrong[ranked], -np.arange(len(ranked)))
        return row


def plan(name: str, case: str) -> list[tuple[str, int]]:
    "The methods to run, each with its number of epochs."
    setup, methods = SETUPS[name], ["plain", "auto"]
    if case == "clean":  # `shuffle` differs from `plain` only in the order of the examples
        methods += ["shuffle"]
        return [(method, setup.epochs) for method in methods]
    methods += ["gce", "elr", "smoothing", "filter"] + ["true"] * (setup.student in ("resnet", "encoder"))
    # The ridge behind `drop` cannot read tokens, and cleanlab's six fits are too dear for the larger models.
    methods += ["drop"] * (name != "masc") + ["auto-scored"] * (name == "cifar10")
    methods += ["cleanlab", "auto-sampling"] * (setup.student == "mlp")
    shorter = [("plain", 2), ("plain", 4), ("plain", 8), ("gce", 4), ("elr", 4)]
    shorter = shorter if setup.student == "mlp" else shorter[:1]
    return [(method, setup.epochs) for method in methods] + [(m, setup.epochs // part) for m, part in shorter]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--methods", nargs="+", help="only these")
    parser.add_argument("--validation", action="store_true", help="test on the validation rows' true labels")
    parser.add_argument("--out", type=Path, default=RESULTS)
    parser.add_argument("--cache", help="a folder that keeps ResNet-18's features between runs")
    noisy_data.add_paths(parser)
    options = parser.parse_args(namespace=noisy_data.paths)
    if options.validation and options.out == RESULTS:
        parser.error("--validation needs an --out of its own")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    if not options.out.exists():
        pd.DataFrame(columns=KEY + MEASURES).to_csv(options.out, index=False)
    done = set(pd.read_csv(options.out)[KEY].itertuples(index=False, name=None))
    for name in options.data:
        for seed in range(SETUPS[name].seeds):
            for case in SETUPS[name].cases.split():
                trial = Trial(name, case, seed, options.validation)
                for method, epochs in plan(name, case):
                    key = (name, case, seed, method, epochs)
                    if method == "cleanlab" and len(set(trial.y)) < len(noisy_data.load(name).classes):
                        continue  # It needs an example of each class
                    if key not in done and method in (options.methods or [method]):
                        row = dict(zip(KEY, key, strict=True)) | trial.run(method, epochs)
                        row = pd.DataFrame([row], columns=KEY + MEASURES).round(4)
                        row.to_csv(options.out, mode="a", header=False, index=False)


if __name__ == "__main__":
    main()
