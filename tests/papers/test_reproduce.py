"""Both presets of each image reproduction, for a few steps, on made-up images and an untrained teacher."""

import numpy as np
import pandas as pd
import pytest
import timm

from curriculum_fa import Data, mlp, reproduce
from curriculum_fa.data.datasets import SUPERCLASSES
from curriculum_fa.papers import review, setups, thesis, thesis_figures

FINE = sorted(name for classes in SUPERCLASSES.values() for name in classes)
CLASSES = {"small_mammals": SUPERCLASSES["small_mammals"], "cifar100": FINE}
BRIEFLY = {"epochs": 1, "seeds": 1, "progress": False}


def colours(name, path=None):
    "Each class is a colour. People are lost in noise."
    rng, classes = np.random.default_rng(0), CLASSES.get(name, list("abcdefghij"))
    y = np.tile(np.arange(len(classes)), 12)
    noise = np.where(np.isin(classes, SUPERCLASSES["people"]), 3000, 10)[y, None, None, None]
    x = rng.uniform(0, 255, (len(classes), 1, 1, 3))[y] + noise * rng.normal(size=(len(y), 4, 4, 3))
    x, n = x.clip(0, 255).astype(np.uint8), 10 * len(classes)
    return Data(x[:n], y[:n], x[n:], y[n:], classes)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    create = timm.create_model

    def tiny(name, pretrained, **options):
        assert name in timm.list_pretrained()
        return create("test_convnext", **options)

    monkeypatch.setattr(setups, "load_data", colours)
    monkeypatch.setattr(timm, "create_model", tiny)


def cases():
    for name in [*thesis.EXPERIMENTS, *thesis_figures.EXPERIMENTS, *review.EXPERIMENTS]:
        for preset in "quick", "full":
            # These repeat another case's code, on twenty times the data.
            slow = name == "cifar100" or (name, preset) in [("hardness", "full"), ("cifar10", "quick")]
            yield pytest.param(name, preset, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(("name", "preset"), list(cases()))
def test_a_few_steps(name, preset):
    fewer = {"cv": 0.2} if name != "review" else {"shares": ()}
    report = reproduce(name, preset, size=32, **fewer, **BRIEFLY)
    assert len(report.table) and all(ax.has_data() for ax in report.figure.axes)
    for comparison in report.comparisons.values():
        runs = comparison.to_frame()
        assert set(runs["error"]) == {""} and runs["updates"].min() >= 1 and runs["value"].between(0, 1).all()
        assert comparison.trials is None or set(comparison.trials["problem"]) == {""}


def test_hardness_finds_the_hard_superclass():
    table = reproduce("hardness", teacher=None).table
    assert len(table) == 21 and table["data"].iloc[0] == "people"
    assert table["hardness"].iloc[0] == pytest.approx(1 / 5, abs=0.1)


def test_the_table_is_fair_and_resumes(tmp_path):
    options = {"network": mlp, "teacher": None, "out": tmp_path, **BRIEFLY}
    report = reproduce("small-mammals", **options)
    assert report.table["thesis"].dropna().tolist() == [56.0, 57.0, 57.7, 57.4, 57.36, 55.96]
    assert set(report.comparisons["comparison"].trials["method"].value_counts()) == {6}
    stored = {file: file.stat().st_mtime_ns for file in (tmp_path / "runs").iterdir()}
    again = reproduce("small-mammals", resume=True, **options)
    pd.testing.assert_frame_equal(again.table, report.table)
    assert "reusing" in again.title
    assert stored == {file: file.stat().st_mtime_ns for file in (tmp_path / "runs").iterdir()}


def test_the_review_corrupts_the_training_set_alone(monkeypatch):
    seen, compare = [], review.compare

    def watched(make_learner, *arguments, **options):
        seen.append(make_learner())
        return compare(make_learner, *arguments, **options)

    monkeypatch.setattr(review, "compare", watched)
    table = reproduce("review", network=mlp, methods=("vanilla",), **BRIEFLY).table
    assert table["share"].tolist() == [0] + [0.25, 0.5] * 3
    versions = [
        {
            (learn.dls[part].dataset.x.numpy().tobytes(), learn.dls[part].dataset.y.numpy().tobytes())
            for learn in seen
        }
        for part in range(3)
    ]
    assert list(map(len, versions)) == [7, 1, 1]
