"""What earlier releases wrote, in tests/stored/, opens whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fastai.learner import load_learner
from stored_examples import CALLBACKS, EPOCHS, SAVED_AFTER, SCORES, SENTENCES, WRONG, from_plain, learner
from stored_learners import LEARNERS, prediction

from curriculum_fa import KComponentModel, Scores


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name)
def release(request):
    return request.param


def expected(release, name):
    """What that release itself reported."""
    return json.loads((release / "expected.json").read_text())[name]


def test_a_scores_archive(release):
    scores = Scores.load(release / "scores.npz")
    assert {name: np.asarray(getattr(scores, name)).tolist() for name in SCORES} == SCORES


def test_scores_tables(release):
    assert Scores.load(release / "scores.csv").to_frame().to_dict("list") == {
        "item": SCORES["items"],
        "label": ["cat", "dog", "cat"],
        "difficulty": SCORES["difficulty"],
        "confidence": SCORES["confidence"],
    }
    assert Scores.load(release / "bare.csv").to_frame().to_dict("list") == {
        "difficulty": SCORES["difficulty"]
    }


@pytest.mark.parametrize("cell", ["elman", "lstm"])
def test_a_language_model(release, cell):
    model = KComponentModel.load(release / f"{cell}.npz")
    assert model.domains == ["chat", "récit"]
    for domain, scores in expected(release, cell).items():
        found = model.score(SENTENCES, domain)
        if release.name in ("0.1.0", "0.2.0"):  # They gave an unknown word the whole of `<unk>`
            scores = (scores - found["unknown"] * np.log(model.vocabulary.left_out)).tolist()
        assert found["log_probability"].tolist() == pytest.approx(scores, abs=1e-4)


@pytest.mark.filterwarnings("error:.*starts afresh")
@pytest.mark.parametrize("through", ["learn.load", "load_state_dict"])
@pytest.mark.parametrize("name", CALLBACKS)
def test_a_callback_resumes(release, name, through, tmp_path):
    shutil.copy(release / f"{name}.pth", tmp_path)
    learn, cb, before = learner(tmp_path), CALLBACKS[name](), expected(release, name)
    learn.load(name, with_opt=through == "learn.load")
    if through == "load_state_dict":
        cb.load_state_dict(from_plain(json.loads((release / f"{name}.json").read_text())))
    with learn.no_bar(), learn.no_logging():
        learn.fit(EPOCHS, cbs=cb, start_epoch=SAVED_AFTER)

    # The draws themselves may differ between releases. What was counted and learnt must carry over.
    assert cb.history.index.tolist() == list(range(EPOCHS))
    np.testing.assert_allclose(cb.history[:SAVED_AFTER], before["history"])
    added = cb.counts - before["counts"]
    assert added.min() >= 0 and 0 < added.sum() <= (EPOCHS - SAVED_AFTER) * len(added)
    if name == "AutoCurriculum":
        assert sorted(cb.suspects().index) == np.flatnonzero(WRONG).tolist()
        assert len(cb.plot().axes[0].lines[0].get_ydata()) == EPOCHS
    if name == "InfoBatch":  # Afresh, its first epoch would be uniform
        assert cb.history["seen"][SAVED_AFTER] < 0.9
    if name == "TrainingDynamics":  # Never learnt, in all the epochs
        assert (cb.first_learnt(for_good=True).difficulty[WRONG] == EPOCHS).all()


@pytest.mark.filterwarnings("ignore:load_learner")
@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("*/learners")), ids=lambda path: path.parent.name
)
@pytest.mark.parametrize("name", LEARNERS)
def test_an_exported_learner(folder, name):
    learn = load_learner(folder / f"{name}.pkl")
    assert prediction(learn, name) == pytest.approx(expected(folder, name), abs=1e-5)
