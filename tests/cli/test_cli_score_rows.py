"""The command line's scores of a table reach their own rows in Python, or are refused."""

import numpy as np
import pandas as pd
import pytest
from fastai.tabular.core import Categorify, FillMissing, Normalize, TabularPandas

from curriculum_fa import Scores
from curriculum_fa.bridge.loader import Source
from curriculum_fa.cli import main


@pytest.mark.parametrize("header", [True, False])
def test_a_dropped_or_sorted_table_is_refused(tmp_path, header):
    "The table is sorted by class, so its labels cannot show what happened to it."
    rng, path = np.random.default_rng(0), tmp_path / "table.csv"
    pd.DataFrame(
        {
            "size": rng.lognormal(size=80),
            "age": np.where(rng.random(80) < 0.2, np.nan, rng.integers(18, 80, 80)),
            "town": ["ely.", "?", *rng.choice(["Ely", " Hay"], 78)],
            "kind": np.repeat(["a", "b"], 40),
            "part": ["train"] * 78 + ["test"] * 2,
        }
    ).to_csv(path, index=False, header=header)
    options = ["--target", "kind"] if header else ["--target", "4", "--no-header"]
    assert main(["score", str(path), *options, "--out", str(tmp_path / "out")]) == 0
    scores = Scores.load(tmp_path / "out/scores.csv")
    scores.items = scores.items.astype(int) - (2 if header else 1)

    frame = pd.read_csv(path, header=0 if header else None).rename(columns=str)[:78]
    size, age, town, kind, _ = frame.columns

    def aligned(rows):
        data = TabularPandas(rows, [Categorify, FillMissing, Normalize], [town], [size, age], kind)
        return Source(data.dataloaders(bs=8).train).align(scores)

    for same in frame, frame.drop([50, 51]).sort_values(size):
        assert aligned(same).difficulty.tolist() == scores.difficulty[same.index].tolist()
    for other in frame.drop([50, 51]), frame.sort_values([kind, size]):
        with pytest.raises(ValueError, match="other rows"):
            aligned(other.reset_index(drop=True))
