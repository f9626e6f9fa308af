"""Faults"""

import copy
import pickle

import pytest
import torch
from fastai.callback.core import Callback
from fastai.callback.tracker import SaveModelCallback
from fastai.data.load import DataLoader
from fastai.text.data import LMDataLoader
from torch.utils import data

import curriculum_fa as cfa

from .learners import BATCH, N, datasets, rows
from .spying import SCORES, Spy, check_run, spied_fit


class Stop(Callback):
    """Raises `error` in the second update of `at_epoch`."""

    def __init__(self, error, at_epoch):
        self.error, self.at_epoch, self.updates = error, at_epoch, 0

    def after_step(self):
        self.updates += self.epoch == self.at_epoch
        if self.updates == 2:
            raise self.error("stopped")


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError], ids=["an interrupt", "an exception"])
def test_usable_after(method, error):
    """An interrupt or an exception leaves the Learner usable"""
    learn, cb, spy = rows(), method.make(SCORES, seed=0), Spy()
    with pytest.raises(error):
        learn.fit(3, cbs=[cb, spy, Stop(error, 1)])
    assert cb.counts.sum() == spy.counts().sum() + BATCH  # The spy never saw the last batch end
    assert learn.get_preds(0)[1].tolist() == datasets()[0].tensors[1].tolist()
    assert spied_fit(learn, Callback(), 1).counts().tolist() == [[1] * N]
    check_run(method, cb, spied_fit(learn, cb))


@pytest.mark.parametrize("seed", [0, None], ids=["seeded", "unseeded"])
def test_resume(method, seed, tmp_path):
    """`start_epoch` repeats the draws and weights of the unbroken run, from a checkpoint"""
    learn, cb = rows(), method.make(SCORES, seed=seed)
    learn.path = tmp_path
    whole = spied_fit(learn, cb, 6, SaveModelCallback(every_epoch=True, with_opt=True), fit="fit_one_cycle")

    other, fresh = rows(), method.make(SCORES, seed=seed)
    other.path = tmp_path
    torch.seed()
    rest = spied_fit(other.load("model_2"), fresh, 6, fit="fit_one_cycle", start_epoch=3)
    assert rest.trained == whole.trained[3:]
    assert fresh.counts.tolist() == cb.counts.tolist() and fresh.forward_passes == cb.forward_passes
    assert torch.allclose(other.model[0].weight, learn.model[0].weight)


def test_resume_without_the_optimizer(method):
    """With no optimizer saved, a schedule resumes from its seed, and other methods from `state_dict`"""
    learn, cb = rows(), method.make(SCORES, seed=0)
    kept = {}

    def keep(spy):
        if spy.epoch == 0:
            kept.update(state=cb.state_dict(), model=copy.deepcopy(learn.model.state_dict()))

    whole = spied_fit(learn, cb, 3, Callback(after_epoch=keep))
    other, fresh = rows(), method.make(SCORES, seed=0)
    other.model.load_state_dict(kept["model"])
    if fresh.saved:
        with pytest.warns(UserWarning, match="starts afresh"):
            spied_fit(rows(), fresh, start_epoch=1)
        fresh.load_state_dict(kept["state"])
    assert spied_fit(other, fresh, start_epoch=1, lr=0).trained[0][0] == whole.trained[1][0]


def test_copies(method):
    """Pickles and copies, alone or with its Learner, before and after a fit"""
    learn, cb = rows(), method.make(SCORES, seed=0)
    twins = [pickle.loads(pickle.dumps(cb)), cb.with_settings()]
    first = spied_fit(learn, cb, 2).trained
    assert all(spied_fit(rows(), twin, 2).trained == first for twin in twins)
    assert pickle.loads(pickle.dumps(cb)).counts.tolist() == cb.counts.tolist()
    assert type(copy.deepcopy(learn.add_cb(cb)).cbs[-1]) is type(cb)


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(datasets()[0])

    def __len__(self):
        return N


REFUSED = {
    "an iterable data set": (lambda: DataLoader(Stream(), BATCH), "iterable"),
    "an iterable torch data set": (lambda: data.DataLoader(Stream(), BATCH), "iterable"),
    "LMDataLoader": (lambda: LMDataLoader([torch.arange(99)], bs=2, seq_len=4), "LMDataLoader"),
    "a loader's own get_idxs": (
        lambda: DataLoader(datasets()[0], BATCH, get_idxs=lambda: range(N)),
        "two samplers",
    ),
    "a loader's own sampler": (
        lambda: data.DataLoader(datasets()[0], BATCH, sampler=data.SubsetRandomSampler(range(16))),
        "two samplers",
    ),
}


def check_refused(learn, cbs, message):
    before = learn.model[0].weight.clone()
    with pytest.raises(ValueError, match=message):
        learn.fit(3, cbs=cbs)
    assert torch.equal(learn.model[0].weight, before)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_loader(method, name):
    """Iterable data, `LMDataLoader` and a loader's own sampler are refused before training"""
    make, message = REFUSED[name]
    learn = rows()
    learn.dls.train = make()
    check_refused(learn, method.make(SCORES), message)


def test_two_samplers(method):
    """Two sampling callbacks at once are refused"""
    check_refused(rows(), [method.make(SCORES), cfa.StaticNormal(SCORES)], "two samplers")


def test_scores_of_the_wrong_length(method):
    """Scores of the wrong length are refused, with both lengths named"""
    cb = method.make(SCORES[:40])
    if isinstance(getattr(cb, "scores", None), cfa.Scores):
        check_refused(rows(), cb, "40 scores, but the training set has 48")
    else:
        check_run(method, cb, spied_fit(rows(), cb))


def test_loss_with_no_value_for_each_example(method):
    """A loss with no value for each example fails on the first batch, in the methods that need one"""
    learn, cb = rows(), method.make(SCORES, seed=0)
    learn.loss_func = lambda pred, target: torch.nn.functional.cross_entropy(pred, target)
    if method.needs_losses:
        check_refused(learn, cb, "a loss for each example")
    else:
        check_run(method, cb, spied_fit(learn, cb))


def test_bad_options(method):
    """A misspelt option or value fails when the callback is made"""
    for options in ({"balance": "shares"}, {"iid": "no"}, {"draws_per_epoch": 0}, {"seed": -1}, {"sede": 1}):
        with pytest.raises((ValueError, TypeError), match=next(iter(options))):
            method.make(SCORES, **options)
