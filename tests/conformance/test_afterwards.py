"""Afterwards"""

import warnings

import pytest
import torch
from fastai.interpret import ClassificationInterpretation
from fastai.learner import load_learner
from fastai.torch_core import set_seed

from .learners import NUMBERS, N, image_files, rows, vision
from .spying import SCORES, spied_fit


def test_validation(method):
    """Validation sees each item once, in order"""
    assert spied_fit(rows(), method.make(SCORES, seed=0)).validated == [NUMBERS[N:].tolist()] * 3


def test_predictions(method):
    """`get_preds` on both sets, `predict`, `tta` and `ClassificationInterpretation` are unchanged"""
    learn, cb = vision(), method.make(SCORES, seed=0, report=True)
    learn.add_cb(cb).fit(2)
    counts = cb.counts

    def predictions():
        set_seed(0)
        interpretation = ClassificationInterpretation.from_learner(learn)
        return [
            *learn.get_preds(0),
            *learn.get_preds(1),
            learn.predict(image_files()[0])[2],
            *learn.tta(),
            interpretation.losses,
            torch.tensor(interpretation.confusion_matrix()),
        ]

    attached = predictions()
    learn.remove_cb(cb)
    assert all(torch.equal(*pair) for pair in zip(attached, predictions(), strict=True))
    assert len(attached[0]) == N and cb.counts.tolist() == counts.tolist()


def test_export(method, tmp_path):
    """`export` leaves the curriculum out of the file, and `load_learner` predicts the same"""
    learn, cb = vision(), method.make(SCORES, seed=0)
    learn.add_cb(cb).fit(2)
    learn.export(tmp_path / "with.pkl")
    assert b"curriculum_fa" not in (tmp_path / "with.pkl").read_bytes()
    learn.remove_cb(cb).export(tmp_path / "none.pkl")
    sizes = [(tmp_path / name).stat().st_size for name in ("with.pkl", "none.pkl")]
    assert sizes[0] == pytest.approx(sizes[1], abs=200)  # An empty Callback stands in its place
    with warnings.catch_warnings(action="ignore"):
        loaded = load_learner(tmp_path / "with.pkl")
    assert torch.equal(loaded.predict(image_files()[0])[2], learn.predict(image_files()[0])[2])
