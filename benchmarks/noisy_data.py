"""The data sets of noisy_labels.py, and the ways in which their labels are spoilt."""

import argparse
import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import curriculum_fa as cfa

# The R package, the table, its class column, and how many rows are not kept for testing.
R_TABLES = {
    "satellite": ("mlbench", "Satellite", "classes", 4435),
    "dna": ("mlbench", "DNA", "Class", 2000),
    "letter": ("mlbench", "LetterRecognition", "lettr", 15_000),
    "pima": ("mlbench", "PimaIndiansDiabetes", "diabetes", 576),
    "vehicle": ("mlbench", "Vehicle", "Class", 634),
    "vowel": ("mlbench", "Vowel", "Class", 742),
    "shuttle": ("mlbench", "Shuttle", "Class", 5000),
    "spam": ("kernlab", "spam", "type", 3000),
}
# Training rows, columns, the distance between the two classes, and the share of the second.
GAUSSIANS = {
    "overlap": (2400, 10, 1.05, 0.5),
    "subgroup": (2400, 10, 4, 0.5),
    "wide_subgroup": (2400, 30, 4, 0.5),
    "wide": (1200, 300, 4.5, 0.5),
    "rare": (4700, 10, 4, 0.09),
}
GENRES = ["court-transcript", "fiction", "technical", "travel-guides", "movie-script"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TRAINING_SIZES = {"cifar10": 25_000, "fashion_mnist": 20_000, "mammals": 1500, "masc": 1500}
paths = argparse.Namespace()


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--r",
        type=Path,
        default="/usr/lib/R/site-library",
        help="R's library, with mlbench and kernlab (Debian's r-cran-mlbench and r-cran-kernlab)",
    )
    for name in "fashion_mnist", "cifar10", "cifar100", "mammals", "masc":
        parser.add_argument(f"--{name}", type=Path, help="a local copy, as for load_data or load_corpus")


def resnet_features(x: np.ndarray) -> np.ndarray:
    dls = cfa.array_loaders(x, np.arange(len(x)) % 2, x[:2], [0, 1])
    with torch.autocast("cpu", torch.bfloat16):
        return cfa.teacher_features(dls, "resnet18.a1_in1k", size=96)


def _split(x: np.ndarray, labels: np.ndarray, size: int) -> cfa.Data:
    y, classes = pd.factorize(labels)
    x, test_x, y, test_y = train_test_split(x, y, train_size=size, stratify=y, random_state=0)
    return cfa.Data(x, y, test_x[:10_000], test_y[:10_000], list(map(str, classes)))


def _gaussians(name: str) -> cfa.Data:
    "In a subgroup's data, column 1 flags the 5% of the rows for which the rule is reversed."
    (size, width, distance, share), rng = GAUSSIANS[name], np.random.default_rng(1)
    y = (rng.random(size + 10_000) < share).astype(int)
    x, telling = rng.normal(size=(len(y), width)), 1 + width // 100 * 6
    x[:, -telling:] += distance / telling**0.5 * (y[:, None] - 0.5)
    if "subgroup" in name:
        x[:, 1] = rng.random(len(y)) < 0.05
        y = np.where(x[:, 1], 1 - y, y)
    return cfa.Data(x[:size], y[:size], x[size:], y[size:], ["no", "yes"])


def _sentences() -> cfa.Data:
    from transformers import AutoTokenizer

    corpus = cfa.load_corpus(paths.masc or "masc").drop_duplicates("sentence")
    corpus = corpus[corpus["domain"].isin(GENRES) & (corpus["sentence"].str.count(" ") >= 5)]
    corpus = corpus.groupby("domain", observed=True).sample(600, random_state=0)
    tokens = AutoTokenizer.from_pretrained(ENCODER)(
        list(corpus["sentence"]), padding="max_length", truncation=True, max_length=24
    )
    return _split(np.array(tokens["input_ids"]), corpus["domain"].to_numpy(), 1800)


@functools.cache
def load(name: str) -> cfa.Data:
    if name in GAUSSIANS:
        return _gaussians(name)
    if name == "cancer":
        return _split(*load_breast_cancer(return_X_y=True), 400)
    if name == "masc":
        return _sentences()
    if name in R_TABLES:
        import rdata

        package, title, label, size = R_TABLES[name]
        table = rdata.read_rda(paths.r / package / f"data/{title}.rda", default_encoding="ascii")[title]
        labels = table.pop(label).to_numpy()
        return _split(table.to_numpy(float), labels, size)
    if name == "mammals":
        data = cfa.load_data("small_mammals", paths.mammals)
        x, test_x = (images.repeat(2, 1).repeat(2, 2) for images in (data.x, data.test_x))
        return data._replace(x=x, test_x=test_x)
    data = cfa.load_data(name, getattr(paths, name.partition("n_")[0] if "10n" in name else name, None))
    if name == "cifar100":  # A fifth of the images, as a pretrained network's features
        x, test_x = resnet_features(data.x[::5]), resnet_features(data.test_x[::5])
        return cfa.Data(x, data.y[::5], test_x, data.test_y[::5], data.classes)
    return data


class Spoilt(NamedTuple):
    rows: np.ndarray  # Of the data's training part
    valid_rows: np.ndarray  # Of the same part, so their labels are as noisy
    labels: np.ndarray  # For every row of that part


def spoil(name: str, case: str, seed: int) -> Spoilt:
    data, rng = load(name), np.random.default_rng(seed)
    rows, labels = rng.permutation(len(data.y)), data.y
    if case in ("aggregate", "worst"):
        labels = load(f"cifar10n_{case}").y
    elif case.startswith("missed"):
        # The largest class keeps its size, and the others lose some of their labels to it.
        common = np.bincount(labels).argmax()
        if name not in GAUSSIANS:
            rows = rows[(labels[rows] == common) | (rng.random(len(rows)) < 1 / 3)]
        labels = np.where(rng.random(len(labels)) < int(case[-2:]) / 100, common, labels)
    elif case != "clean":
        labels = cfa.corrupt_arrays(data.x, labels, case[:-2], int(case[-2:]) / 100, seed).y
    size = TRAINING_SIZES.get(name, round(0.85 * len(rows)))
    return Spoilt(rows[:size], rows[size : size + 5000], labels)
