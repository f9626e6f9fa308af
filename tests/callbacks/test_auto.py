"""AutoCurriculum where it must act, which the conformance matrix's tiny data seldom makes it do."""

import tracemalloc
import warnings
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import torch
from conformance.learners import KINDS, vision
from fastai.callback.core import CancelFitException
from fastai.callback.mixup import MixUp
from fastai.callback.schedule import fit_one_cycle  # noqa: F401
from fastai.callback.tracker import SaveModelCallback
from fastai.data.core import DataLoaders
from fastai.learner import Callback, Learner
from fastai.losses import BCEWithLogitsLossFlat, CrossEntropyLossFlat, L1LossFlat, MSELossFlat
from fastai.torch_core import set_seed
from torch import distributed, multiprocessing, nn
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa
from curriculum_fa import mlp
from curriculum_fa.noise.tracker import NoiseTracker

TRUTH = np.arange(640) % 4
X = np.random.default_rng(0).normal(size=(640, 4)) + 5 * np.eye(4)[TRUTH]
NOISY = cfa.corrupt_arrays(X, TRUTH, "random", 0.4)


def learner(y=NOISY.y, x=X, classes=None, outputs=4, bs=64, **options):
    set_seed(0)
    dls = cfa.array_loaders(x, y, x[:4], y[:4], classes, bs)
    return Learner(dls, mlp(x.shape[1:], outputs, (32,)), lr=0.03, **options)


def torch_learner(x, y, model, loss):
    set_seed(0)
    data = TensorDataset(torch.tensor(x).float(), torch.tensor(y))
    dls = DataLoaders(DataLoader(data, 64, shuffle=True), DataLoader(TensorDataset(*data[:4]), 4))
    return Learner(dls, model(), loss, lr=0.02)


class Targets(Callback):
    """Notes the targets of the last epoch, before any mixing."""

    order = -5

    def before_train(self):
        self.rows, self.values = [], []

    def before_batch(self):
        if self.training:
            self.rows += self.auto_curriculum.batch_indices.tolist()
            self.values += self.y.tolist()

    def share_right(self, truth):
        return np.mean(np.array(self.values) == truth[self.rows])


def fit(learn, cb, epochs=3, *company, **options):
    with learn.no_bar(), learn.no_logging():
        learn.fit(epochs, cbs=[cb, *company], **options)
    return cb


def assert_found(cb, bad=NOISY.bad):
    low, high = cb.noise_interval
    assert cb.noise_status == "noisy" and low <= cb.noise_rate <= high
    assert cb.noise_rate == pytest.approx(bad.mean(), abs=0.04)
    assert bad[cb.suspects().index].mean() > 0.8 and len(cb.suspects()) > 0.6 * bad.sum()


def assert_left_alone(cb):
    assert cb.noise_interval[0] == 0 and cb.suspects().empty and not cb.noise_by_class.any()
    assert cb.history["seen"].min() > 0.9 and cb.counts.max() == len(cb.history)


def two_classes(n, distance, share=0.5, width=10, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    x = rng.normal(size=(n, width))
    x[:, 0] += distance * (y - 0.5)
    return x, y, rng.random(n)


# Right labels


@pytest.mark.parametrize("width", [10, 30, 100])
def test_a_subgroup_with_its_own_rule_is_not_noise(width):
    x, y, chance = two_classes(2000, 4, width=width)
    x[:, 1] = chance < 0.05
    assert_left_alone(fit(learner(y ^ (chance < 0.05), x, outputs=2, bs=200), cfa.AutoCurriculum(), 4))


def test_a_subgroup_in_a_narrow_range_is_not_noise():
    x, y, _ = two_classes(2000, 4)
    assert_left_alone(fit(learner(y ^ (abs(x[:, 1]) < 0.063), x, outputs=2, bs=200), cfa.AutoCurriculum()))


@pytest.mark.parametrize("odds", [(0.19, 0.74), (0.15, 0.85, 0.2, 0.8)])
def test_odds_that_a_category_sets_are_not_noise(odds):
    rng = np.random.default_rng(1)
    category = rng.integers(len(odds), size=3000)
    x = np.hstack([np.eye(len(odds))[category], rng.normal(size=(3000, 4))])
    y = (rng.random(3000) < np.array(odds)[category]).astype(int)
    assert_left_alone(fit(learner(y, x, outputs=2, bs=200), cfa.AutoCurriculum()))


@pytest.mark.parametrize("seed", range(3))
def test_overlap_is_not_noise_even_to_a_model_that_memorises(seed):
    x, y, _ = two_classes(800, 1.05, seed=seed)
    learn = learner(y, x, outputs=2, bs=200)
    learn.model = mlp((10,), 2)
    cb = fit(learn, cfa.AutoCurriculum(), 24, lr=0.01)
    assert_left_alone(cb)
    with pytest.warns(UserWarning, match="classes overlap"):
        assert (cb.noise_status, cb.noise_rate) == ("inconclusive", 0)
    assert cb.suspects(5)["evidence"].isna().all()


def test_a_useless_teacher_does_no_harm():
    scores = cfa.feature_scores(np.random.default_rng(1).normal(size=X.shape), TRUTH)
    assert_left_alone(fit(learner(TRUTH), cfa.AutoCurriculum(scores)))
    scores = cfa.feature_scores(np.random.default_rng(1).normal(size=X.shape), NOISY.y)
    assert_found(fit(learner(), cfa.AutoCurriculum(scores)))


def test_a_second_learner_forgets_the_first():
    cb = fit(learner(), cfa.AutoCurriculum())
    assert_left_alone(fit(learner(TRUTH), cb))


# Wrong labels


@pytest.mark.parametrize("relabel", [True, False])
@pytest.mark.parametrize("company", [[], [MixUp()]], ids=["alone", "MixUp"])
def test_what_it_trains_on(relabel, company):
    learn, targets = learner(), Targets()
    cb = fit(learn, cfa.AutoCurriculum(relabel=relabel), 2, targets, *company)
    assert_found(cb)
    assert targets.share_right(TRUTH) > 0.98
    assert (targets.share_right(NOISY.y) == 1) != relabel
    assert np.array_equal(learn.dls.train_ds.y, NOISY.y) and np.array_equal(learn.dls.valid_ds.y, NOISY.y[:4])


def test_labels_that_are_memorised_at_once():
    x, y, chance = two_classes(1000, 0, width=300)
    x[:, :20] += y[:, None] - 0.5
    assert_found(fit(learner(y ^ (chance < 0.25), x, outputs=2), cfa.AutoCurriculum(), 8), chance < 0.25)


def test_missed_positives():
    x, y, chance = two_classes(4000, 4, share=1 / 11)
    cb = fit(learner(y * (chance > 0.3), x, ["no", "yes"], 2, 400), cfa.AutoCurriculum())
    assert_found(cb, y * (chance <= 0.3) == 1)
    assert cb.noise_by_class.to_dict() == pytest.approx({"no": 0, "yes": 0.3}, abs=0.06)


def test_class_weights_do_not_change_the_suspects():
    x, y, chance = two_classes(3000, 3, share=0.1)
    found = []
    for weight in (None, torch.tensor([1.0, 4.5])):
        loss = CrossEntropyLossFlat(weight=weight)
        cb = fit(learner(y ^ (chance < 0.1), x, outputs=2, bs=200, loss_func=loss), cfa.AutoCurriculum())
        assert_found(cb, chance < 0.1)
        found.append(cb.suspects())
    pd.testing.assert_frame_equal(*found)


def test_a_rare_class_is_kept_among_wrong_labels():
    rows, targets = np.flatnonzero((TRUTH < 3) | (np.arange(640) < 40)), Targets()
    y = np.where(NOISY.bad & (TRUTH < 3), (TRUTH + 1) % 3, TRUTH)[rows]
    cb = fit(learner(y, X[rows]), cfa.AutoCurriculum(), 3, targets)
    assert cb.noise_rate > 0.2 and targets.values.count(3) >= 8  # Of ten


def test_equal_balance_is_of_the_classes_as_drawn():
    rows, targets = np.flatnonzero((TRUTH < 3) | (np.arange(640) < 160)), Targets()
    fit(learner(NOISY.y[rows], X[rows], bs=52), cfa.AutoCurriculum(balance="equal"), 1, targets)
    assert np.bincount(targets.values) == pytest.approx(130, abs=10)


def test_a_later_fit_keeps_the_teacher():
    learn, cb = learner(), cfa.AutoCurriculum()
    with learn.no_bar(), learn.no_logging():
        learn.fine_tune(2, cbs=cb)
    assert_found(cb)
    assert cb.scoring_passes == 0
    learn.dls.train_ds.y[:] = torch.tensor(TRUTH)  # Unless the labels have been put right
    assert_left_alone(fit(learn, cb))


def convolutions():
    "No linear layer, and so no teacher of its own."
    return nn.Sequential(nn.Unflatten(1, (4, 1)), nn.Conv1d(4, 4, 1), nn.Flatten())


class Wrapped(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.inner, self.wrap = convolutions(), wrap

    def forward(self, x):
        return self.wrap(self.inner(x), x.repeat(1, 3))


class Output(OrderedDict):
    """As Hugging Face's `ModelOutput` is."""


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda logits, hidden: logits, lambda pred: pred),
        (lambda logits, hidden: (logits, hidden), lambda pred: pred[0]),
        (lambda logits, hidden: (hidden, None, logits), lambda pred: pred[2]),
        (lambda logits, hidden: Output(pooled=hidden[:, :2], logits=logits), lambda pred: pred["logits"]),
    ],
    ids=["a tensor", "a tuple", "another tuple", "a mapping"],
)
def test_the_student_alone(wrap, unwrap):
    def loss(pred, target):
        return nn.functional.cross_entropy(unwrap(pred), target)

    noisy = cfa.corrupt_arrays(np.tile(X, (6, 1)), np.tile(TRUTH, 6), "random", 0.4)
    learn = torch_learner(noisy.x, noisy.y, lambda: Wrapped(wrap), loss)
    assert_found(fit(learn, cfa.AutoCurriculum(), 4, lr=0.05), noisy.bad)


@pytest.mark.parametrize("ignored", [-100, 255])
def test_unlabelled_examples_stay_so(ignored):
    unlabelled, targets = np.arange(640) % 49 == 0, Targets()
    loss = nn.CrossEntropyLoss(ignore_index=ignored)
    learn = torch_learner(X, np.where(unlabelled, ignored, NOISY.y), lambda: mlp((4,), 4), loss)
    cb = fit(learn, cfa.AutoCurriculum(), 2, targets)
    assert_found(cb, NOISY.bad & ~unlabelled)
    assert targets.share_right(np.where(unlabelled, ignored, TRUTH)) > 0.98
    assert np.array_equal(np.array(targets.values) == ignored, unlabelled[targets.rows])


def test_targets_that_a_batch_recodes_are_not_rewritten():
    learn, targets = torch_learner(X, NOISY.y, lambda: mlp((4,), 4), nn.CrossEntropyLoss()), Targets()
    stack = learn.dls.train.collate_fn
    learn.dls.train.collate_fn = lambda rows: stack([(x, 3 - y) for x, y in rows])
    assert_found(fit(learn, cfa.AutoCurriculum(), 2, targets))
    assert targets.share_right(3 - NOISY.y) == 1 and targets.share_right(3 - TRUTH) > 0.98


def test_a_teacher_leads_a_model_that_has_none():
    # The teacher numbers the classes otherwise.
    scores = cfa.feature_scores(
        X + np.random.default_rng(1).normal(size=X.shape), np.array(list("dbca"))[NOISY.y]
    )
    cb = fit(torch_learner(X, NOISY.y, convolutions, nn.CrossEntropyLoss()), cfa.AutoCurriculum(scores), 1)
    assert_found(cb)
    rows = cb.suspects().index
    guesses = np.array([3, 1, 2, 0])[scores.probabilities.argmax(1)]
    assert np.mean(cb.suspects()["likelier_label"] == TRUTH[rows]) >= np.mean(guesses[rows] == TRUTH[rows])


def test_scores_without_probabilities_are_not_used_in_silence():
    with pytest.warns(UserWarning, match="no class probabilities"):
        assert_found(fit(learner(), cfa.AutoCurriculum(X[:, 0]), 1))


def test_a_class_with_no_training_example():
    cb = fit(learner(NOISY.y + 1, classes=list("zabcd"), outputs=5), cfa.AutoCurriculum())
    assert_found(cb)
    suspects = cb.suspects(50)
    assert list(suspects["likelier_label"]) == ["abcd"[label] for label in TRUTH[suspects.index]]


def test_two_classes_and_one_output():
    noisy, targets = cfa.corrupt_arrays(X, TRUTH % 2, "random", 0.25), Targets()
    learn = torch_learner(X, noisy.y[:, None].astype("f"), lambda: mlp((4,), 1), nn.BCEWithLogitsLoss())
    assert_found(fit(learn, cfa.AutoCurriculum(), 3, targets), noisy.bad)
    assert targets.share_right(TRUTH[:, None] % 2) > 0.97


# Other targets


def test_several_labels():
    tags, targets = np.column_stack([TRUTH < 2, TRUTH % 2, TRUTH == 3]).astype("f"), Targets()
    flipped = np.random.default_rng(1).random(tags.shape) < [0.2, 0.1, 0]
    learn = torch_learner(X, abs(tags - flipped).astype("f"), lambda: mlp((4,), 3), BCEWithLogitsLossFlat())
    cb = fit(learn, cfa.AutoCurriculum(), 3, targets)
    assert_found(cb, flipped.any(1))
    assert cb.noise_by_class.tolist() == pytest.approx(flipped.mean(0), abs=0.02)
    assert targets.share_right(tags) > 0.99


def test_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 4))
    truth, wild = 2 * x[:, 0] + np.sin(2 * x[:, 1]), rng.random(1500) < 0.15
    honest = truth + 0.3 * rng.normal(size=1500)

    def error(y, loss, *cbs):
        learn = torch_learner(x, y.astype("f"), lambda: mlp((4,), 1, (64,)), loss)
        with learn.no_bar(), learn.no_logging():
            learn.fit_one_cycle(10, 0.05, cbs=cbs)
        return np.sqrt(np.mean((learn.model(torch.tensor(x).float()).detach().numpy()[:, 0] - truth) ** 2))

    spoilt, cb = np.where(wild, rng.uniform(-20, 40, 1500), honest), cfa.AutoCurriculum()
    assert error(spoilt, MSELossFlat(), cb) < 1.1 * error(spoilt, L1LossFlat()) < error(spoilt, MSELossFlat())
    assert_found(cb, wild)
    assert abs(cb.suspects()["likelier_label"] - truth[cb.suspects().index]).mean() < 0.8
    error(honest, MSELossFlat(), cb)
    assert_left_alone(cb)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (KINDS["segmentation"].make, "must be a class"),
        (lambda: learner(0 * TRUTH), "two different targets"),
        (
            lambda: torch_learner(X, np.eye(4, dtype="f")[TRUTH], convolutions, nn.CrossEntropyLoss()),
            "class numbers",
        ),
    ],
)
def test_says_when_it_cannot_judge(make, reason):
    with pytest.warns(UserWarning, match=f"samples uniformly: .*{reason}"):
        cb = fit(make(), cfa.AutoCurriculum(), 2)
    assert set(cb.counts) == {2} and np.isnan(cb.noise_rate) and cb.noise_status == "unsupported"
    with pytest.raises(ValueError, match=reason):
        cb.suspects()


# Afterwards


@pytest.mark.parametrize("make", [cfa.AutoCurriculum, cfa.ELR])
@pytest.mark.parametrize("model", [convolutions, lambda: mlp((4,), 4)], ids=["student", "teacher"])
def test_resume(make, model, tmp_path):
    class Stop(Callback):
        def before_epoch(self):
            if self.epoch == 3:
                raise CancelFitException

    noisy = cfa.corrupt_arrays(np.tile(X, (2, 1)), np.tile(TRUTH, 2), "random", 0.4)
    whole, stopped, resumed = (
        torch_learner(noisy.x, noisy.y, model, nn.CrossEntropyLoss()) for _ in range(3)
    )
    stopped.path = resumed.path = tmp_path
    first = fit(whole, make(seed=1), 6, lr=0.1)
    fit(stopped, make(seed=1), 6, SaveModelCallback(every_epoch=True, with_opt=True), Stop(), lr=0.1)
    with warnings.catch_warnings(action="error", category=UserWarning):
        second = fit(resumed.load("model_2"), make(seed=1), 6, start_epoch=3, lr=0.1)
    assert all(map(torch.equal, whole.model.parameters(), resumed.model.parameters()))
    if make is cfa.AutoCurriculum:
        assert first.noise_status == "noisy"
        pd.testing.assert_frame_equal(first.suspects(), second.suspects())


def test_a_class_name_stays_text(tmp_path):
    cb = fit(learner(classes=["=1+1", "$a_$", "@b", "-c"]), cfa.AutoCurriculum(), 1)
    cb.save_suspects(tmp_path / "suspects.csv")
    assert not pd.read_csv(tmp_path / "suspects.csv")["label"].str[0].isin(list("=@-")).any()
    with pytest.raises(ValueError, match="image files"):
        cb.cleaner()


def test_the_cleaner_gets_the_suspect_files(monkeypatch):
    monkeypatch.setattr("builtins.display", print, raising=False)  # As IPython provides
    cb = fit(vision(), cfa.AutoCurriculum(), 2)
    cleaner = cb.cleaner(3)
    assert [str(file) for file in cleaner.fns] == list(cb.suspects(3)["item"])
    cleaner.widget.children[1].children[1].value = "b"
    assert list(cleaner.change()) == [(1, "b")]


def test_memory_does_not_grow_with_the_classes():
    tracemalloc.start()
    tracker = NoiseTracker("classes", np.arange(1_300_000)[:, None] % 1000)
    tracker.add_teacher([(np.arange(100), np.full((100, 1000), 0.001))])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 1_300_000  # Two tables of all the logits would take 8,000 bytes an example


def one_rank(rank, folder):
    from fastai.distributed import DistributedDL

    distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    learn, targets = learner(), Targets()  # The ranks' weights drift apart here, which makes agreeing harder
    learn.dls.train = DistributedDL(learn.dls.train, rank, 2)
    cb = fit(learn, cfa.AutoCurriculum(), 4, targets)
    assert_found(cb)
    assert targets.share_right(TRUTH) > 0.97
    cb.suspects().assign(count=lambda frame: cb.counts[frame.index]).to_csv(folder / f"{rank}.csv")


@pytest.mark.slow
def test_two_ranks_reach_one_verdict(tmp_path):
    multiprocessing.spawn(one_rank, (tmp_path,), nprocs=2)
    assert (tmp_path / "0.csv").read_text() == (tmp_path / "1.csv").read_text()
