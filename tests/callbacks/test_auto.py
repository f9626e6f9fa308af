"""AutoCurriculum while it is filtering, which the conformance matrix's tiny data seldom makes it do."""

import numpy as np
import pandas as pd
import pytest
import torch
from conformance.learners import KINDS, vision
from fastai.callback.core import CancelFitException
from fastai.callback.schedule import fit_one_cycle  # noqa: F401
from fastai.callback.tracker import SaveModelCallback
from fastai.learner import Callback, Learner
from fastai.torch_core import set_seed
from torch import distributed, multiprocessing, nn

import curriculum_fa as cfa
from curriculum_fa.models import mlp

TRUTH = np.arange(640) % 4
X = np.random.default_rng(0).normal(size=(640, 4)) + 5 * np.eye(4)[TRUTH]
NOISY = cfa.corrupt_arrays(X, TRUTH, "random", 0.4)


def learner(y=NOISY.y, x=X, classes=None, outputs=4, **options):
    set_seed(0)
    dls = cfa.array_loaders(x, y, x[:4], y[:4], classes)
    return Learner(dls, mlp((4,), outputs, (32,)), lr=0.03, **options)


def fit(learn, cb, epochs=6, *company, **options):
    with learn.no_bar(), learn.no_logging():
        learn.fit(epochs, cbs=[cb, *company], **options)
    return cb


def assert_filtered(cb, bad=NOISY.bad):
    assert cb.noise_rate == pytest.approx(bad.mean(), abs=0.05)
    assert cb.counts[bad].mean() < 0.6 * cb.counts[~bad].mean()
    assert bad[cb.suspects().index].mean() > 0.9


@pytest.mark.parametrize("scores", [None, cfa.feature_scores(X, NOISY.y), NOISY.bad + X[:, 0] / 99])
def test_resume(scores, tmp_path):
    class Stop(Callback):
        def before_epoch(self):
            if self.epoch == 4:
                raise CancelFitException

    whole = fit(learner(), cfa.AutoCurriculum(scores, seed=1))
    assert_filtered(whole)
    save = SaveModelCallback(every_epoch=True, with_opt=True)
    fit(learner(path=tmp_path), cfa.AutoCurriculum(scores, seed=1), 6, save, Stop())
    resumed = fit(learner(path=tmp_path).load("model_3"), cfa.AutoCurriculum(scores, seed=1), start_epoch=4)
    assert np.array_equal(resumed.counts, whole.counts)
    pd.testing.assert_frame_equal(resumed.suspects(), whole.suspects())


def test_a_second_fit_forgets_the_first():
    cb = fit(learner(), cfa.AutoCurriculum())
    fit(learner(TRUTH), cb)
    assert cb.noise_rate < 0.01 and set(cb.counts) == {6}


def test_one_epoch_cannot_tell():
    cb = fit(learner(), cfa.AutoCurriculum(), 1)
    with pytest.warns(UserWarning, match="Train for longer"):
        assert np.isnan(cb.noise_rate) and cb.suspects().empty
    assert NOISY.bad[cb.suspects(50).index].mean() > 0.9


def test_the_estimate_holds_while_a_model_memorises():
    x = np.hstack([X, np.random.default_rng(1).normal(size=(640, 12))])
    set_seed(0)
    learn = Learner(cfa.array_loaders(x, NOISY.y, x[:4], NOISY.y[:4]), mlp((16,), 4), lr=0.003)
    cb = fit(learn, cfa.AutoCurriculum(), 30)
    assert cb.noise_rate == pytest.approx(NOISY.bad.mean(), abs=0.07)
    assert (cb.history["seen"][6:] < 0.85).all()  # Once it has found noise, it does not lose sight of it


@pytest.mark.parametrize("seed", range(5))
def test_a_young_model_does_not_condemn_classes_that_it_has_yet_to_learn(seed):
    rows = np.flatnonzero(np.arange(640) < np.array([640, 240, 120, 40])[TRUTH])
    set_seed(seed)
    dls = cfa.array_loaders(X[rows], TRUTH[rows], X[:4], TRUTH[:4], bs=128)  # Two updates an epoch
    assert fit(Learner(dls, mlp((4,), 4, (32,)), lr=0.003), cfa.AutoCurriculum(), 20).scoring_passes == 0


def digits_learner(seed, width):
    digits = cfa.load_data("digits")
    x = digits.x.reshape(-1, 64) / 255
    set_seed(seed)
    model = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
    return Learner(cfa.array_loaders(x, digits.y, x[:4], digits.y[:4]), model)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rate", [3e-4, 1e-3])
def test_a_slow_learner_does_not_blame_the_labels(seed, rate):
    learn, cb = digits_learner(seed, 32), cfa.AutoCurriculum()
    with learn.no_bar(), learn.no_logging():
        learn.fit_one_cycle(12, rate, cbs=cb)
    assert cb.scoring_passes == 0


def test_a_model_that_collapses_gives_no_rate():
    class Collapse(Callback):
        def before_batch(self):
            if self.epoch >= 4:
                self.model[-1].bias.data[0] = 1000

    cb = fit(learner(), cfa.AutoCurriculum(), 9, Collapse())
    assert cb.history["seen"].min() < 0.9 and cb.history["seen"].iloc[-1] == 1
    with pytest.warns(UserWarning, match="cannot tell"):
        assert np.isnan(cb.noise_rate)


def test_wrong_labels_that_swamp_a_rare_class_are_counted():
    rng = np.random.default_rng(0)
    rare, flipped = rng.random((2, 2000)) < [[0.05], [0.2]]
    x = rng.normal(size=(2000, 4)) + 3 * rare[:, None]
    cb = fit(learner((rare ^ flipped).astype(int), x, outputs=2), cfa.AutoCurriculum(), 8)
    assert_filtered(cb, flipped)


def test_a_weak_teacher_is_overruled():
    learn, digits = digits_learner(0, 128), cfa.load_data("digits")
    scores = cfa.feature_scores(digits.x[:, 3:5, 1:7], digits.y)
    assert 0.6 < np.mean(scores.probabilities.argmax(1) == digits.y) < 0.9
    cb = fit(learn, cfa.AutoCurriculum(scores), 10, lr=0.01)
    assert cb.noise_rate < 0.03 and cb.counts.min() > 7


def test_memorised_labels_do_not_silence_the_teacher():
    y = np.where(NOISY.bad, NOISY.y, 0)[:300]  # Three classes are nothing but wrong labels
    x = np.random.default_rng(1).normal(size=(300, 200))
    set_seed(0)
    learn = Learner(cfa.array_loaders(x, y, x[:4], y[:4], bs=150), mlp((200,), 4), lr=0.03)
    opinion = np.random.default_rng(2).dirichlet([80, 7, 7, 7], 300)
    cb = fit(
        learn, cfa.AutoCurriculum(cfa.Scores(1 - opinion[range(300), y], labels=y, probabilities=opinion)), 30
    )
    with pytest.warns(UserWarning, match="cannot tell"):
        assert np.isnan(cb.noise_rate)


def test_a_teacher_may_number_the_classes_otherwise():
    scores = cfa.feature_scores(X, np.array(list("dbca"))[NOISY.y])
    assert_filtered(fit(learner(), cfa.AutoCurriculum(scores), 2))


def test_a_useless_teacher_does_no_harm():
    scores = cfa.feature_scores(np.random.default_rng(1).normal(size=X.shape), TRUTH)
    assert set(fit(learner(TRUTH), cfa.AutoCurriculum(scores)).counts) == {6}


def test_a_class_with_no_training_example():
    cb = fit(learner(NOISY.y + 1, classes=list("zabcd"), outputs=5), cfa.AutoCurriculum())
    assert_filtered(cb)
    suspects = cb.suspects(50)
    assert list(suspects["likelier_label"]) == ["abcd"[label] for label in TRUTH[suspects.index]]


def test_two_classes_and_one_output():
    def loss(logit, target):
        return nn.functional.binary_cross_entropy_with_logits(
            torch.Tensor(logit)[:, 0], torch.Tensor(target.float())
        )

    noisy = cfa.corrupt_arrays(X, TRUTH % 2, "random", 0.4)
    assert_filtered(fit(learner(noisy.y, outputs=1, loss_func=loss), cfa.AutoCurriculum()), noisy.bad)


def test_a_rare_class_is_kept_among_wrong_labels():
    rows = np.flatnonzero((TRUTH < 3) | (np.arange(640) < 40))
    y = np.where(NOISY.bad & (TRUTH < 3), (TRUTH + 1) % 3, TRUTH)[rows]
    cb = fit(learner(y, X[rows]), cfa.AutoCurriculum(), 8)
    assert cb.noise_rate > 0.2 and cb.counts[y == 3].mean() > 0.9 * cb.counts.mean()


@pytest.mark.parametrize("name", ["image regression", "images with several labels", "segmentation"])
def test_says_when_it_cannot_judge(name):
    with pytest.warns(UserWarning, match="samples uniformly: it needs one class"):
        cb = fit(KINDS[name].make(), cfa.AutoCurriculum(), 2)
    assert set(cb.counts) == {2} and np.isnan(cb.noise_rate)
    with pytest.raises(ValueError, match="one class"):
        cb.suspects()


def test_a_class_name_stays_text(tmp_path):
    cb = fit(learner(classes=["=1+1", "$a_$", "@b", "-c"]), cfa.AutoCurriculum())
    cb.save_suspects(tmp_path / "suspects.csv")
    assert not pd.read_csv(tmp_path / "suspects.csv")["label"].str[0].isin(list("=@-")).any()


def test_the_cleaner_gets_the_suspect_files(monkeypatch):
    monkeypatch.setattr("builtins.display", print, raising=False)  # As IPython provides
    cb = fit(vision(), cfa.AutoCurriculum(), 2)
    cleaner = cb.cleaner(3)
    assert [str(file) for file in cleaner.fns] == list(cb.suspects(3)["item"])
    cleaner.widget.children[1].children[1].value = "b"
    assert list(cleaner.change()) == [(1, "b")]


def one_rank(rank, folder):
    from fastai.distributed import DistributedDL

    distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    learn = learner()  # The ranks' weights drift apart here, which makes agreeing harder
    learn.dls.train = DistributedDL(learn.dls.train, rank, 2)
    cb = fit(learn, cfa.AutoCurriculum(), 8)
    assert_filtered(cb)
    cb.suspects().assign(count=lambda frame: cb.counts[frame.index]).to_csv(folder / f"{rank}.csv")


@pytest.mark.slow
def test_two_ranks_reach_one_verdict(tmp_path):
    multiprocessing.spawn(one_rank, (tmp_path,), nprocs=2)
    assert (tmp_path / "0.csv").read_text() == (tmp_path / "1.csv").read_text()
