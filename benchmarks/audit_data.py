"""The data sets of audit.py, as features, spoilt labels, and which of those are wrong."""

import functools
import time
from collections.abc import Callable

import noisy_data
import numpy as np
import pandas as pd
from noisy_data import paths
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.preprocessing import scale

import curriculum_fa as cfa
from curriculum_fa.audit.teachers import IMAGE_TEACHER, text_features

IMAGES, ROWS, NOISE = 2000, 3000, 0.1
TABLES = ["satellite", "dna", "spam", "vehicle"]
IMAGE_TEACHERS = {"resnet18.a1_in1k": 160, "resnet50.a1_in1k": 128, "vit_small_patch14_dinov2.lvd142m": 112}
TEXT_TEACHERS = ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"]
SETS = [*TABLES, "masc", "aggregate", "worst", "diabetes", "friedman", "pairs"]
Case = tuple[np.ndarray, np.ndarray, np.ndarray]  # Some rows, their labels, and which are wrong


def cached(name: str, compute: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    "Features, and the CPU seconds that they first took."
    path = paths.features / f"{name.replace('/', '-')}.npz"
    if not path.exists():
        began = time.process_time()
        np.savez(path, features=compute(), seconds=time.process_time() - began)
    with np.load(path) as stored:
        return stored["features"], float(stored["seconds"])


def image_features(teacher: str) -> tuple[np.ndarray, float]:
    x = noisy_data.load("cifar10").x[:IMAGES]
    dls = cfa.array_loaders(x, np.arange(IMAGES) % 2, x[:2], [0, 1])
    return cached(teacher, lambda: cfa.teacher_features(dls, teacher, IMAGE_TEACHERS[teacher], cache=False))


@functools.cache
def sentences() -> pd.DataFrame:
    "Of five genres, in equal numbers."
    corpus = cfa.load_corpus(paths.masc or "masc").drop_duplicates("sentence")
    corpus = corpus[corpus["domain"].isin(noisy_data.GENRES) & (corpus["sentence"].str.count(" ") >= 5)]
    return corpus.groupby("domain", observed=True).sample(ROWS // 5, random_state=0)


def sentence_features(teacher: str | None) -> tuple[np.ndarray, float]:
    texts = list(sentences()["sentence"])
    return cached(teacher or "tf-idf", lambda: text_features(texts, teacher))


def redrawn(truth: np.ndarray, seed: int) -> Case:
    "Every row, with a tenth of the labels changed to another class."
    rng, classes = np.random.default_rng(seed), truth.max() + 1
    wrong = rng.random(len(truth)) < NOISE
    return np.arange(len(truth)), (truth + wrong * rng.integers(1, classes, len(truth))) % classes, wrong


def human(name: str, seed: int) -> Case:
    "Three quarters of the images, with their labels in CIFAR-10N."
    rows = np.random.default_rng(seed).permutation(IMAGES)[: 3 * IMAGES // 4]
    labels = noisy_data.load(f"cifar10n_{name}").y[rows]
    return rows, labels, labels != noisy_data.load("cifar10").y[rows]


def load(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    "Features, labels, and which are wrong."
    rng = np.random.default_rng(seed)
    if name in TABLES:
        data = noisy_data.load(name)
        distinct = np.unique(data.x, axis=0, return_index=True)[1]  # Datalab fails on many copies of a row
        some = np.random.default_rng(0).permutation(distinct)[:ROWS]
        x, (rows, y, wrong) = scale(data.x[some]), redrawn(data.y[some], seed)
    elif name == "masc":
        x = sentence_features(TEXT_TEACHERS[0])[0]
        rows, y, wrong = redrawn(pd.factorize(sentences()["domain"])[0], seed)
    elif name in ("aggregate", "worst"):
        x, (rows, y, wrong) = image_features(IMAGE_TEACHER)[0], human(name, seed)
    elif name == "pairs":  # Two images make an example, with the labels of both. One label is flipped.
        pairs = rng.permutation(IMAGES).reshape(-1, 2)
        y = np.eye(10, dtype=int)[noisy_data.load("cifar10").y[pairs]].max(1)
        wrong = rng.random(len(y)) < NOISE
        y[wrong, rng.integers(10, size=wrong.sum())] ^= 1
        return image_features(IMAGE_TEACHER)[0][pairs].mean(1), y, wrong
    else:  # A regression, in which some targets are moved by two to four standard deviations
        x, y = (
            load_diabetes(return_X_y=True)
            if name == "diabetes"
            else make_friedman1(ROWS, noise=1, random_state=0)
        )
        wrong = rng.random(len(y)) < NOISE
        return scale(x), y + wrong * y.std() * rng.uniform(2, 4, len(y)) * rng.choice([-1, 1], len(y)), wrong
    return x[rows], y, wrong
