"""One small example of each stored format, for test_stored.py.

When a release changes a format, keep what it writes, and never touch the older folders:

    python tests/stored/stored_examples.py tests/stored/VERSION
"""

import json
import sys
from pathlib import Path

import fastai.callback.progress  # noqa: F401  (gives the Learner `no_bar`)
import numpy as np
import pandas as pd
import torch
from fastai.callback.core import Callback, CancelFitException
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from fastai.losses import CrossEntropyLossFlat
from fastai.torch_core import set_seed
from torch.utils.data import TensorDataset

import curriculum_fa as cfa

N, EPOCHS, SAVED_AFTER = 120, 8, 6
LABELS = np.arange(N) % 3
WRONG = np.arange(N) % 5 == 0
DOMAINS = list("ab") * (N // 2)
SCORES = {
    "difficulty": [0.1, 2.5, -1 / 3],
    "confidence": [0.75, 0.25, 0.5],
    "labels": [1, 0, 1],
    "items": ["cat/é.png", "=1+1", "cat/b, c.png"],
    "classes": ["dog", "cat"],
    "probabilities": [[0.25, 0.75], [0.25, 0.75], [0.5, 0.5]],
    "seconds": 1.5,
}
SENTENCES = ["The cat sat.", "A dog ran far", "the zebra"]
CALLBACKS = {
    "MovingNormal": lambda: cfa.MovingNormal(np.arange(N), seed=1),
    "SelectiveBackprop": lambda: cfa.SelectiveBackprop(history_size=32, seed=1),
    "InfoBatch": lambda: cfa.InfoBatch(seed=1),
    "TrainingDynamics": lambda: cfa.TrainingDynamics(seed=1),
    "AllToSpecific": lambda: cfa.AllToSpecific(DOMAINS, "b", DOMAINS, patience=EPOCHS, seed=1),
    "AutoCurriculum": lambda: cfa.AutoCurriculum(seed=1),
}


def learner(folder):
    """Three plain clusters, in which every fifth label is wrong."""
    set_seed(0)
    x = torch.tensor(3 * np.eye(3)[LABELS] + 0.3 * np.sin(np.arange(3 * N)).reshape(N, 3)).float()
    data = TensorDataset(x, torch.tensor((LABELS + WRONG * (1 + np.arange(N) % 2)) % 3))
    dls = DataLoaders.from_dsets(data, data, bs=12, num_workers=0)
    return Learner(dls, torch.nn.Linear(3, 3), CrossEntropyLossFlat(), lr=0.05, path=folder, model_dir=".")


def as_plain(value):
    if isinstance(value, torch.Tensor):
        return {"dtype": str(value.dtype).removeprefix("torch."), "values": value.tolist()}
    return {name: as_plain(part) for name, part in value.items()} if isinstance(value, dict) else value


def from_plain(value):
    if not isinstance(value, dict):
        return value
    if "dtype" in value:
        return torch.tensor(value["values"], dtype=getattr(torch, value["dtype"]))
    return {name: from_plain(part) for name, part in value.items()}


def write_language_model(path, cell):
    sentences = [f"{start} {end}" for start in ("the cat", "a dog") for end in ("sat", "ran", "ate", "far")]
    lines = [f"{sentences[number % 8]} w{number}" for number in range(80)]
    corpus = pd.DataFrame({"domain": ["chat", "récit"] * 40, "sentence": lines})
    settings = cfa.LMSettings(hidden=3, cell=cell, classes=2, maxent=40, epochs=2)
    model = cfa.train_language_model(corpus, "int", settings)
    model.save(path)
    return {domain: model.score(SENTENCES, domain)["log_probability"].tolist() for domain in model.domains}


def write_checkpoint(folder, name):
    def interrupt(cb):
        if cb.epoch == SAVED_AFTER:
            raise CancelFitException

    learn, cb = learner(folder), CALLBACKS[name]()
    with learn.no_bar(), learn.no_logging():
        learn.fit(EPOCHS, cbs=[cb, Callback(before_epoch=interrupt)])
    learn.save(name)
    (folder / f"{name}.json").write_text(json.dumps(as_plain(cb.state_dict())))
    return {"counts": cb.counts.tolist(), "history": cb.history.to_numpy().tolist()}


def write(folder):
    for name in ("scores.npz", "scores.csv"):
        cfa.Scores(**SCORES).save(folder / name)
    cfa.Scores(SCORES["difficulty"]).save(folder / "bare.csv")
    seen = {cell: write_language_model(folder / f"{cell}.npz", cell) for cell in ("elman", "lstm")}
    seen |= {name: write_checkpoint(folder, name) for name in CALLBACKS}
    (folder / "expected.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
