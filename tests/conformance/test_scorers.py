"""Scorers, on each kind of data"""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder

import curriculum_fa as cfa

from .learners import BATCH, KINDS, N, image_files, tabular, vision
from .spying import spied_fit


def dynamics(learn):
    cb = cfa.TrainingDynamics()
    learn.fit(2, cbs=cb)
    return cb.mean_loss()


SCORERS = {
    "transfer_scores": lambda learn: cfa.transfer_scores(learn.dls, teacher=learn),
    "self_taught_scores": lambda learn: cfa.self_taught_scores(learn, epochs=1, rounds=2),
    "out_of_fold_scores": lambda learn: cfa.out_of_fold_scores(learn, epochs=1, folds=2),
    "TrainingDynamics": dynamics,
}


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("name", KINDS)
def test_scorer(name, scorer, tmp_path):
    """Transfer (but for masks), self-taught, out-of-fold and dynamics scores save, load and train"""
    kind = KINDS[name]
    learn = kind.make()
    if (name, scorer) == ("segmentation", "transfer_scores"):
        with pytest.raises(ValueError, match="out_of_fold_scores"):
            SCORERS[scorer](learn)
        return
    scores = SCORERS[scorer](learn)
    assert len(scores) == N and scores.has_confidence == kind.has_classes and np.ptp(scores.difficulty) > 0
    scores.save(tmp_path / "scores.csv")
    cb = cfa.StaticNormal(cfa.Scores.load(tmp_path / "scores.csv"), mu=0, sigma=0.2)
    counts = spied_fit(learn, cb, 1, numbers=kind.numbers).counts()[0]
    assert counts @ scores.difficulty / N < scores.difficulty.mean()


@pytest.mark.parametrize("name", [name for name in KINDS if name != "segmentation"])
def test_cached_features(name, tmp_path, monkeypatch):
    """Cached features equal fresh ones, also after the teacher has trained on"""
    monkeypatch.setenv("CURRICULUM_FA_CACHE", str(tmp_path))
    learn = KINDS[name].make()
    for _ in range(2):
        fresh = cfa.teacher_features(learn.dls, learn, cache=False)
        for _ in range(2):
            np.testing.assert_array_equal(cfa.teacher_features(learn.dls, learn), fresh)
        learn.fit(1)
    if name == "images with one label":
        assert len(list(tmp_path.glob("features-1/*.npz"))) == 2 * N // BATCH


def test_scoring_twice_with_augmentation(tmp_path):
    """Scoring twice with augmentation set gives the same scores, and leaves augmentation on"""
    learn = vision()
    features = cfa.teacher_features(learn.dls, nn.Flatten())
    assert (features.reshape(N, 3, 4, 4)[:, 1, :, 0] == 1).all()  # The marked edge is never flipped
    assert len({float(image[1, 0, 0]) == 1 for x, _ in learn.dls.train for image in x}) == 2

    for path in image_files():
        (tmp_path / "ab"[int(path.stem) % 2]).mkdir(exist_ok=True)
        (tmp_path / "ab"[int(path.stem) % 2] / path.name).write_bytes(path.read_bytes())
    steps = [transforms.RandomHorizontalFlip(), transforms.ToTensor(), transforms.Normalize(0.5, 0.1)]
    loader = DataLoader(ImageFolder(tmp_path, transforms.Compose(steps)), 8, shuffle=True)
    first, second = (cfa.transfer_scores(loader, nn.Flatten(), stats=(0, 1)) for _ in range(2))
    assert first.to_frame().equals(second.to_frame())
    assert first.items[0] == str(tmp_path / "a" / "0.png") and first.classes.tolist() == ["a", "b"]


def test_scores_from_another_split():
    """Scores from another split are refused, even at the right length"""
    scores = cfa.transfer_scores(tabular().dls, teacher=tabular())
    other = tabular(valid=range(1, 9))
    with pytest.raises(ValueError, match="48 scores lack 8 of the 48 examples: row 48"):
        other.fit(1, cbs=cfa.StaticNormal(scores))
    nameless = cfa.Scores(scores.difficulty, labels=scores.labels)
    with pytest.raises(ValueError, match="other labels"):
        tabular(valid=range(1, 16, 2)).fit(1, cbs=cfa.StaticNormal(nameless))


def test_regression_outliers_are_hardest():
    """A wrong target in a regression scores as the hardest"""
    learn = tabular(target="rating")
    learn.dls.train.items["rating"] = np.where(np.arange(N) == 17, 50, 1).astype(np.float32)
    torch.manual_seed(0)
    for scorer in SCORERS.values():
        assert scorer(learn).to_frame().set_index("item")["difficulty"].idxmax() == "row 17"
