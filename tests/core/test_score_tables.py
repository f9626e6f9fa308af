"""A table of scores made elsewhere reaches the right rows of a training table."""

import numpy as np
import pandas as pd
import pytest
from fastai.tabular.data import TabularDataLoaders
from fastai.tabular.learner import tabular_learner

import curriculum_fa as cfa

TABLE = pd.DataFrame({"id": np.arange(1, 41), "x": np.arange(40.0), "kind": ["a", "b"] * 20})


def loaders(table, valid):
    return TabularDataLoaders.from_df(
        table, y_names="kind", cont_names=["x"], cat_names=[], valid_idx=valid, bs=8
    )


@pytest.fixture
def scores(tmp_path):
    """Each row's difficulty is its x."""
    ratings = TABLE[::-1].rename(columns={"id": "ID", "x": "difficulty"})
    ratings[["ID", "difficulty"]].to_csv(tmp_path / "ratings.csv", index=False)
    return cfa.Scores.load(tmp_path / "ratings.csv")


@pytest.mark.parametrize("valid", [[0, 1], [38, 39]])
@pytest.mark.parametrize("table", [TABLE, TABLE.set_index("id")], ids=["column", "index"])
def test_ids_that_count_from_one(scores, table, valid):
    learn, cb = tabular_learner(loaders(table, valid), layers=[2]), cfa.StaticNormal(scores)
    with learn.no_logging():
        learn.fit(1, cbs=cb)
    assert cb.difficulty.tolist() == learn.dls.train_ds.items["x"].tolist()


def test_ids_that_the_table_lacks_are_refused(scores):
    learn = tabular_learner(loaders(TABLE.drop(columns="id"), [0, 1]), layers=[2])
    with pytest.raises(ValueError, match="count its rows from 1"):
        learn.fit(1, cbs=cfa.StaticNormal(scores))
