"""Scores and language models, when the disk fills, a file is cut short, or it is too large."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
from faults import cuts, full_disk

from curriculum_fa import (
    KComponentModel,
    LMSettings,
    LMTrainer,
    Scores,
    load_corpus,
    read_nbest,
    split_corpus,
)
from curriculum_fa.cli import main
from curriculum_fa.utils import files

MODEL = Path(__file__).parents[1] / "stored/0.1.0/elman.npz"
SCORES = Scores(np.sqrt(np.arange(100)), items=[f"{number}.png" for number in range(100)])


@pytest.mark.parametrize("name", ["scores.npz", "scores.csv", "model.npz"])
def test_a_full_disk_leaves_the_earlier_file(tmp_path, name):
    saved, path = KComponentModel.load(MODEL) if "model" in name else SCORES, tmp_path / name
    path.write_text("earlier")
    with pytest.raises(OSError, match=f"too large: .*{name}'$"), full_disk():
        saved.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_scores_archive_cut_short(tmp_path):
    SCORES.save(path := tmp_path / "scores.npz")
    for _ in cuts(path):
        with pytest.raises(ValueError, match="scores.npz is cut short"):
            Scores.load(path)


def test_a_scores_table_cut_short_never_reaches_a_fit(tmp_path):
    for scores in SCORES, Scores(SCORES.difficulty):
        scores.save(path := tmp_path / "scores.csv")
        for _ in cuts(path):
            with pytest.raises(ValueError, match="scores"):
                Scores.load(path).align(100, scores.items)


def test_a_damaged_archive_is_refused_or_unchanged(tmp_path):
    SCORES.save(path := tmp_path / "scores.npz")
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert Scores.load(path).to_frame().equals(SCORES.to_frame()), at
        except ValueError as error:
            assert "damaged" in str(error)


def test_a_model_cut_short(tmp_path, capsys):
    path = Path(shutil.copy(MODEL, tmp_path))
    (tmp_path / "lines.txt").write_text("the cat")
    for _ in cuts(path):
        assert main(["lm", "score", str(path), str(tmp_path / "lines.txt")]) == 1
        assert "elman.npz is cut short" in capsys.readouterr().err


def test_a_stored_network_cut_short_is_trained_again(tmp_path):
    split = split_corpus(load_corpus("sample").head(100))

    def scores():
        return LMTrainer(split, LMSettings(4, epochs=1), tmp_path).model("base").score(["she was"])

    before, [path] = scores(), tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.warns(UserWarning, match="cut short.*again"):
        assert scores().equals(before)
    assert KComponentModel.load(path).score(["she was"]).equals(before)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize("read", [load_corpus, read_nbest])
def test_the_limit_is_on_the_unpacked_text(tmp_path, monkeypatch, name, read):
    text = b"domain,sentence,utterance,hypothesis,score,reference\n" + b"a,b,c,d,1,e\n" * 100
    (path := tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", len(text))
    assert len(read(path)) == 100
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", len(text) - 1)
    with pytest.raises(ValueError, match="the limit for a text file"):
        read(path)
