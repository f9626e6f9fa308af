"""A tiny Learner for each kind of data. Every input spells out its own number, so a spy can tell it."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from fastai.callback.data import WeightedDL
from fastai.collab import CollabDataLoaders, collab_learner
from fastai.data.block import CategoryBlock, DataBlock, MultiCategoryBlock, RegressionBlock
from fastai.data.core import DataLoaders
from fastai.data.transforms import IndexSplitter
from fastai.learner import Learner
from fastai.losses import CrossEntropyLossFlat
from fastai.tabular.data import TabularDataLoaders
from fastai.tabular.learner import tabular_learner
from fastai.text.core import BaseTokenizer
from fastai.text.data import TextBlock
from fastai.text.learner import text_classifier_learner
from fastai.text.models import AWD_LSTM, awd_lstm_clas_config
from fastai.torch_core import set_seed
from fastai.vision.augment import FlipItem
from fastai.vision.data import ImageBlock, MaskBlock
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

import curriculum_fa as cfa

N, VALID, BATCH = 48, 8, 8  # Examples 0 to 47 train, and the next 8 validate
NUMBERS = np.arange(N + VALID)
LABELS = np.where(NUMBERS % 4 == 0, 1, 0)  # Uneven classes
WEIGHTS = np.tile([0.0, 1, 3], N // 3)
_FOLDER = tempfile.TemporaryDirectory()


class Kind(NamedTuple):
    make: Callable  # () -> Learner
    numbers: Callable  # (learn) -> the numbers of the examples in its current batch
    has_classes: bool = True
    weights: np.ndarray | None = None


def first_column(learn):
    return learn.xb[0][:, 0] * 64


def network():
    return nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))


def datasets():
    x = torch.tensor(np.column_stack([NUMBERS / 64, np.sin(NUMBERS)]), dtype=torch.float32)
    y = torch.tensor(LABELS)
    return TensorDataset(x[:N], y[:N]), TensorDataset(x[N:], y[N:])


def rows(train=None, **options):
    """`DataLoaders.from_dsets`, or a training loader of the test's own."""
    set_seed(0)
    dls = DataLoaders.from_dsets(*datasets(), **{"bs": BATCH, "num_workers": 0, **options})
    if train is not None:
        dls.train = train
    return Learner(dls, network(), CrossEntropyLossFlat(), path=_FOLDER.name)


def plain_torch(**options):
    set_seed(0)
    train, valid = datasets()
    dls = DataLoaders(DataLoader(train, BATCH, **options or {"shuffle": True}), DataLoader(valid, BATCH))
    return Learner(dls, network(), nn.functional.cross_entropy, path=_FOLDER.name)


def weighted():
    return rows(WeightedDL(datasets()[0], BATCH, WEIGHTS, shuffle=True, num_workers=0))


def in_memory():
    images = np.broadcast_to(NUMBERS.astype(np.uint8)[:, None, None, None], (N + VALID, 4, 4, 3))
    dls = cfa.array_loaders(images[:N], LABELS[:N], images[N:], LABELS[N:], bs=BATCH)
    return Learner(dls, nn.Sequential(nn.Flatten(), nn.Linear(48, 2)))


@cache
def image_files():
    paths = [Path(_FOLDER.name) / f"{number}.png" for number in NUMBERS]
    for number, path in enumerate(paths):
        pixels = np.full((4, 4, 3), number, dtype=np.uint8)
        pixels[:, 0, 1] = 255  # So that a flip shows
        Image.fromarray(pixels).save(path)
    return paths


def class_of(path):
    return "ab"[LABELS[int(path.stem)]]


def vision(target=CategoryBlock, get_y=class_of, outputs=2):
    set_seed(0)
    splitter = IndexSplitter(NUMBERS[N:].tolist())
    block = DataBlock((ImageBlock, target), get_y=get_y, splitter=splitter, item_tfms=FlipItem())
    dls = block.dataloaders(image_files(), bs=BATCH, num_workers=0, path=_FOLDER.name)
    head = [nn.Flatten(), nn.Linear(32, outputs)] if outputs else []
    return Learner(dls, nn.Sequential(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2), *head))


def red(learn):
    return learn.xb[0][:, 0, 0, 0] * 255


def table():
    names = [f"row {number}" for number in NUMBERS]
    columns = {"number": NUMBERS, "kind": NUMBERS % 3, "label": LABELS, "rating": NUMBERS % 5 + 1.0}
    return pd.DataFrame({**columns, "valid": NUMBERS >= N}, index=names)


def tabular(valid=NUMBERS[N:], target="label"):
    set_seed(0)
    dls = TabularDataLoaders.from_df(
        table(),
        path=_FOLDER.name,
        cat_names=[],
        cont_names=["number"],
        y_names=target,
        y_block=CategoryBlock() if target == "label" else RegressionBlock(),
        valid_idx=list(valid),
        bs=BATCH,
    )
    return tabular_learner(dls, layers=[4])


def collaborative():
    frame = table()[["number", "kind", "rating"]]
    dls = CollabDataLoaders.from_df(frame[:N], valid_pct=0.0, bs=BATCH)
    dls.train = dls.train.new(dls.train_ds.iloc[np.argsort(dls.train_ds.items["number"].to_numpy())])
    dls.valid = dls.test_dl(frame[:VALID])
    return collab_learner(dls, n_factors=2, y_range=(0, 6))


@cache
def text_loaders():
    texts = [" ".join([f"w{number}"] * (1 + number * 7 % 24)) for number in NUMBERS]
    words = TextBlock.from_df("text", tok=BaseTokenizer(), rules=[], min_freq=1, n_workers=0)
    block = DataBlock(
        (words, CategoryBlock),
        get_x=lambda row: row["text"],
        get_y=lambda row: row["label"],
        splitter=IndexSplitter(NUMBERS[N:].tolist()),
    )
    return block.dataloaders(table().assign(text=texts), bs=BATCH, num_workers=0)


def text():
    set_seed(0)
    config = {**awd_lstm_clas_config, "emb_sz": 4, "n_hid": 4, "n_layers": 1}
    return text_classifier_learner(text_loaders(), AWD_LSTM, config=config, pretrained=False, lin_ftrs=[4])


def word_numbers(learn):
    # Padding has a lower code than any word.
    return [int(learn.dls.vocab[0][code][1:]) for code in learn.xb[0].max(1).values.tolist()]


KINDS = {
    "images with one label": Kind(vision, red),
    "images with several labels": Kind(
        lambda: vision(MultiCategoryBlock, lambda path: sorted({"a", class_of(path)})), red, False
    ),
    "image regression": Kind(lambda: vision(RegressionBlock, lambda path: int(path.stem) / 9, 1), red, False),
    "segmentation": Kind(
        lambda: vision(MaskBlock(["a", "b"]), lambda path: np.eye(4, dtype=np.uint8), 0), red, False
    ),
    "tabular": Kind(tabular, lambda learn: learn.xb[1][:, 0]),
    "collaborative filtering": Kind(collaborative, lambda learn: learn.xb[0][:, 0] - 1, False),
    "text classification": Kind(text, word_numbers),
    "DataLoaders.from_dsets": Kind(rows, first_column),
    "array_loaders": Kind(
        in_memory, lambda learn: learn.dls.train.after_batch[-1].decodes(learn.xb[0])[:, 0, 0, 0] * 255
    ),
    "torch DataLoader": Kind(plain_torch, first_column),
    "WeightedDL": Kind(weighted, first_column, weights=WEIGHTS),
    "WeightedRandomSampler": Kind(
        lambda: plain_torch(sampler=WeightedRandomSampler(WEIGHTS.tolist(), N)), first_column, weights=WEIGHTS
    ),
}
