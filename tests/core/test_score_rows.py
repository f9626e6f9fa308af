"""Scores of a table reach their own rows, or are refused."""

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.data.block import DataBlock, RegressionBlock, TransformBlock
from fastai.data.core import Datasets
from fastai.data.transforms import ColReader, ColSplitter, Normalize
from fastai.tabular.core import Categorify, FillMissing
from fastai.tabular.data import TabularDataLoaders
from fastai.tabular.learner import tabular_learner
from fastcore.foundation import L
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa
from curriculum_fa.bridge.loader import Source
from curriculum_fa.bridge.losses import scores_of

N, INPUTS = 60, ["size", "age", "colour"]


def table(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "row": np.arange(N),  # No scorer sees it
            "size": rng.lognormal(size=N),
            "age": np.where(rng.random(N) < 0.2, np.nan, rng.integers(18, 80, N)),
            "colour": rng.choice(["red", "green", "blue", None], N),
            "price": rng.normal(size=N),
            "kind": np.repeat(["a", "b"], N // 2),
        }
    )


def loaders(frame, target, valid=range(0, 50, 5)):
    procs = [Categorify, FillMissing, Normalize]
    return TabularDataLoaders.from_df(
        frame, ".", procs, ["colour"], ["size", "age"], target, valid_idx=list(valid), bs=8
    )


def source(*arguments):
    return Source(loaders(*arguments).train)


def check_matched(scores, training):
    rows = training.dataset.items["row"]
    np.testing.assert_allclose(training.align(scores).difficulty, scores.difficulty[rows])


@pytest.fixture(params=["price", "kind"])
def target(request):
    return request.param


@pytest.fixture(params=[None, "scores.npz", "scores.csv"])
def scores(request, target, tmp_path):
    made = cfa.feature_scores(table()[INPUTS], table()[target])
    if request.param is None:
        return made
    made.save(tmp_path / request.param)
    return cfa.Scores.load(tmp_path / request.param)


def test_rows_that_keep_their_index_are_matched(scores, target):
    frame = table()
    edited = frame.assign(size=np.log(frame["size"]), price=3 * frame["price"])
    for same in frame, frame.drop([3, 4]).sort_values("size"), edited, pd.concat([frame, frame[:9]]):
        check_matched(scores, source(same, target))


def test_other_rows_are_refused(scores, target):
    frame = table()
    others = [
        frame.drop([31, 32]).reset_index(drop=True),
        frame.sort_values(["kind", "size"]).reset_index(drop=True),
        pd.concat([frame, table(seed=1)]),
    ]
    for other in others:
        training = source(other, target)
        for kept in scores, scores.shuffled(0), cfa.average_scores(scores, scores):
            with pytest.raises(ValueError, match="other rows"):
                training.align(kept)


def test_scores_from_a_loader_know_its_rows(target):
    learn = tabular_learner(loaders(table(), target, [0]), layers=[2])
    for made in cfa.self_taught_scores(learn, 1), cfa.transfer_scores(learn.dls, learn):
        other_split = source(table(), target, range(20))  # Its gaps are filled with another median
        assert other_split.align(made).difficulty.tolist() == made.difficulty[19:].tolist()
        with pytest.raises(ValueError, match="other rows"):
            source(table().sort_values(["kind", "size"]).reset_index(drop=True), target).align(made)


def test_a_repeated_index_is_refused_without_checks():
    joined = pd.concat([table(), table(seed=1)])
    for bare in table()["price"], table()["price"][::-1]:
        with pytest.raises(ValueError, match="index repeats"):
            source(joined, "price").align(cfa.Scores(bare))


def test_a_table_of_files():
    def files(frame, every):
        block = DataBlock(
            (TransformBlock, RegressionBlock),
            get_x=ColReader("file"),
            get_y=lambda row: 0.5,
            splitter=ColSplitter(),
        )
        data = block.datasets(frame.assign(is_valid=(np.arange(len(frame)) + 1) % every == 0))
        return Source(DataLoader(data.train))

    frame = pd.DataFrame({"file": [f"{number:02}.png" for number in range(N)]})
    made = scores_of(files(frame, 99), np.arange(N))
    assert files(frame, 2).align(made).difficulty.tolist() == list(range(0, N, 2))
    with pytest.raises(ValueError, match="differ in file"):
        files(frame[2:].reset_index(drop=True), 2).align(made)


def test_a_table_of_tokenised_texts():
    frame = pd.DataFrame({"text": [L("xxbos", f"w{number}", "/") for number in range(N)]})
    first, second = (Datasets(rows.reset_index(drop=True), [[len], [len]]) for rows in (frame, frame[::-1]))
    made = scores_of(Source(DataLoader(first)), np.arange(N))
    assert Source(DataLoader(first)).align(made) is made
    with pytest.raises(ValueError, match="differ in text tokens"):
        Source(DataLoader(second)).align(made)


def test_tensors_are_checked_by_their_targets():
    x, y = torch.tensor(table()[["size"]].to_numpy()), torch.tensor(table()["price"].to_numpy())
    made = cfa.feature_scores(x, y)
    assert Source(DataLoader(TensorDataset(x, y.float()))).align(made) is made
    with pytest.raises(ValueError, match="other rows"):
        cfa.CurriculumSampler(TensorDataset(x.flip(0), y.flip(0)), made, cfa.Uniform(), 1)


def test_groups_are_matched_by_index():
    frame = table().sample(frac=1, random_state=0)
    training = source(frame, "price")
    groups = training.groups((table()["row"] // 10)[::-1])
    assert groups.tolist() == pd.factorize(training.dataset.items["row"] // 10)[0].tolist()
    with pytest.raises(ValueError, match="groups is matched"):
        training.groups(table()["row"][:30])
