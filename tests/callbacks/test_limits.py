"""Extreme weights, extreme sizes, and what importing costs."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from conformance.learners import N, in_memory, rows
from conformance.spying import DIFFICULTY, spied_fit
from fastai.callback.core import Callback
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def test_more_examples_than_torch_can_draw():
    n = 20_000_000
    assert n > 2**24
    assert (np.bincount(cfa.draw(np.full(n, 1 / n), n, seed=0), minlength=n) == 1).all()


@pytest.mark.parametrize("iid", [False, True])
def test_all_the_weight_on_one_example(iid):
    only = np.arange(N) == 17
    for cb in (
        cfa.Curriculum(DIFFICULTY, cfa.Weights(only), iid=iid),
        cfa.HardnessSampling(cfa.Scores(DIFFICULTY, confidence=only), iid=iid),
    ):
        assert spied_fit(rows(), cb, 2).counts().tolist() == [(N * only).tolist()] * 2


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1])
def test_bad_weights_are_named(bad):
    weights = np.where(np.isin(np.arange(N), [3, 40]), bad, 1)
    with pytest.raises(ValueError, match="for examples 3, 40"):
        rows().fit(1, cbs=cfa.Curriculum(DIFFICULTY, lambda pos: cfa.Weights(weights)))


def test_weights_that_leave_nothing():
    with pytest.raises(ValueError, match="zero for all 48 examples"):
        rows().fit(1, cbs=cfa.Curriculum(DIFFICULTY, lambda pos: cfa.Weights(np.zeros(N))))


def test_memory_between_epochs():
    n, held = 20_000, []
    dataset = TensorDataset(torch.zeros(n, 1), torch.arange(n) % 10)
    dls = DataLoaders(DataLoader(dataset, 2000), DataLoader(TensorDataset(*dataset[:2]), 2))
    learn = Learner(dls, torch.nn.Linear(1, 10), torch.nn.CrossEntropyLoss())
    learn.fit(1, cbs=cfa.Vanilla())  # So that no import is counted

    def measure(cb):
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0] / n)

    tracemalloc.start()
    try:
        learn.fit(2, cbs=[cfa.MovingNormal(np.arange(n)), Callback(after_epoch=measure)])
    finally:
        tracemalloc.stop()
    assert max(held) < 64


def test_an_exported_learner_predicts_in_a_new_process(tmp_path):
    learn = in_memory().add_cb(cfa.StaticNormal(DIFFICULTY))
    learn.fit(1)
    learn.export(tmp_path / "model.pkl")
    printed = run_python(
        "import numpy as np; from fastai.learner import load_learner;"
        f"learn = load_learner({str(tmp_path / 'model.pkl')!r});"
        "print('', float(learn.predict(np.full((4, 4, 3), 9, np.uint8))[2][0]))"
    )
    assert float(printed.split()[-1]) == pytest.approx(
        float(learn.predict(np.full((4, 4, 3), 9, np.uint8))[2][0])
    )


def test_the_maths_loads_without_torch_and_seeds_nothing():
    printed = run_python(
        "import sys, numpy as np; before = np.random.get_state()[1].copy();"
        "from curriculum_fa import Normal, Moving, Ranking, Scores, draw, feature_scores;"
        "print('torch' in sys.modules, (before == np.random.get_state()[1]).all())"
    )
    assert printed.split() == ["False", "True"]
