"""Small exported Learners, which between them hold every class of ours that `learn.export` can pickle.

A pickle names each class by its module, so these classes cannot move or be renamed. To keep a release's:

    python tests/stored/stored_learners.py tests/stored/VERSION
"""

import json
import sys
from pathlib import Path

import fastai.callback.progress  # noqa: F401  (gives the Learner `no_bar`)
import numpy as np
import pandas as pd
import torch
from fastai.data.core import Datasets, TfmdLists
from fastai.data.transforms import Categorize
from fastai.learner import Learner
from fastai.losses import CrossEntropyLossFlat
from fastai.tabular.all import Normalize, TabularDataLoaders, tabular_learner
from fastai.torch_core import set_seed

import curriculum_fa as cfa

N = 24
LABELS = np.arange(N) % 3
ROWS = (np.eye(3)[LABELS] + np.sin(np.arange(3 * N)).reshape(N, 3) / 3).astype(np.float32)
IMAGES = (np.arange(N * 48) * 37 % 251).reshape(N, 4, 4, 3).astype(np.uint8)
TABLE = pd.DataFrame(ROWS, columns=list("abc")).assign(label=np.array(list("xyz"))[LABELS])


def rows():
    return cfa.array_loaders(ROWS, LABELS, ROWS, LABELS, bs=8)


def images(x=IMAGES):
    return cfa.array_loaders(x, LABELS, x, LABELS, bs=8, augment=cfa.FlipCrop(1))


def pipelines():
    splits = [list(range(16)), list(range(16, N))]
    inputs = TfmdLists(list(torch.tensor(ROWS)), [], splits=splits)
    sets = Datasets(tls=[inputs, TfmdLists(LABELS.tolist(), [Categorize()], splits=splits)])
    return sets.dataloaders(bs=8, num_workers=0)


def on_rows(dls, *cbs):
    return Learner(dls, cfa.mlp([3], 3, [4]), CrossEntropyLossFlat(), cbs=list(cbs))


def on_table():
    dls = TabularDataLoaders.from_df(TABLE, procs=[Normalize], y_names="label", valid_idx=range(16, N), bs=8)
    return tabular_learner(cfa.corrupt_dls(dls).dls, layers=[4])


def wide_block():
    # The narrowest whole network takes 300 kB, so this keeps its stem and its first block.
    stem = cfa.wide_resnet([3, 4, 4], 3, depth=10, widen=1)[:2]
    return Learner(images(), stem.extend([torch.nn.Flatten(), torch.nn.Linear(256, 3)]))


# How to make each Learner, and an input for it.
LEARNERS = {
    "rows": (lambda: on_rows(rows(), cfa.ExponentialDecay(every=2)), ROWS[0]),
    "images": (lambda: Learner(images(), cfa.small_cnn([3, 4, 4], 3, [2])), IMAGES[0]),
    "grey": (lambda: Learner(images(IMAGES[..., 0]), cfa.elu_cnn([1, 4, 4], 3, 1)), IMAGES[0, ..., 0]),
    "wide_block": (wide_block, IMAGES[0]),
    "curriculum": (lambda: on_rows(rows(), cfa.MovingNormal(np.arange(N)), cfa.InverseTimeDecay()), ROWS[0]),
    "corrupt_arrays": (lambda: on_rows(cfa.corrupt_dls(rows()).dls), ROWS[0]),
    "corrupt_labels": (lambda: on_rows(cfa.corrupt_dls(pipelines()).dls), torch.tensor(ROWS[0])),
    "corrupt_inputs": (
        lambda: on_rows(cfa.corrupt_dls(pipelines(), "gaussian").dls),
        torch.tensor(ROWS[0]),
    ),
    "corrupt_table": (on_table, TABLE.iloc[0]),
}


def prediction(learn, name):
    with learn.no_bar():
        return learn.predict(LEARNERS[name][1])[2].tolist()


def write(folder):
    folder.mkdir()
    expected = {}
    for name, (make, _) in LEARNERS.items():
        set_seed(0)
        learn = make()
        with learn.no_bar(), learn.no_logging():
            learn.fit(2, 0.02)
        learn.export(folder / f"{name}.pkl")
        expected[name] = prediction(learn, name)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]) / "learners")
