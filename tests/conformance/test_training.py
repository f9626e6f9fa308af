"""Training"""

import numpy as np
import pytest
import torch
from fastai.callback.schedule import fit_one_cycle  # noqa: F401
from fastai.callback.training import BnFreeze
from fastai.torch_core import set_seed

from .learners import N, rows
from .spying import DIFFICULTY, SCORES, Spy, check_parts, check_run, spied_fit


@pytest.mark.parametrize("fit", ["fit", "fit_one_cycle", "fit_flat_cos"])
def test_fit(method, fit):
    """`fit`, `fit_one_cycle` and `fit_flat_cos` follow the schedule, and the rate runs to its end"""
    learn, cb = rows(), method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(learn, cb, fit=fit))
    assert learn.pct_train == pytest.approx(1) and len(learn.recorder.values) == 3
    if fit != "fit":
        assert learn.recorder.lrs[-1] < 0.5 * max(learn.recorder.lrs)


def test_fit_sgdr(method):
    """`fit_sgdr` is one run over all its cycles"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(rows(), cb, 2, fit="fit_sgdr", cycle_len=1))


def test_fine_tune(method):
    """Each of `fine_tune`'s two fits restarts the schedule, unless `total_epochs` spans them"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(rows(), cb, 3, fit="fine_tune"))
    cb = method.make(SCORES, seed=0, total_epochs=3)
    check_run(method, cb, spied_fit(rows(), cb, 2, fit="fine_tune"))
    assert cb.history.index.tolist() == [0, 1, 2]


def test_second_fit(method):
    """A second fit starts afresh, with new draws"""
    learn, cb = rows(), method.make(SCORES, seed=0)
    first, second = spied_fit(learn, cb), spied_fit(learn, cb)
    check_run(method, cb, second)
    assert first.trained[0] != second.trained[0]


def test_single_epoch(method):
    """A single epoch stands in the middle of the schedule"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(rows(), cb, 1), positions=[0.5])


def test_several_draws_to_an_epoch(method):
    """`draws_per_epoch` gives a short run the whole schedule"""
    batches = spied_fit(rows(), method.make(SCORES, seed=0, draws_per_epoch=3), 1).trained[0]
    assert len(batches) == 6 or method.skips
    if method.density:
        check_parts(method, [batches[start] + batches[start + 1] for start in (0, 2, 4)], (0, 0.5, 1))


def test_lr_find(method):
    """`lr_find` neither uses nor disturbs the curriculum"""
    runs = []
    for find in (False, True):
        learn, spy = rows(), Spy()
        learn.add_cbs([method.make(SCORES, seed=0), spy])
        learn.create_opt()
        if find:
            learn.lr_find(num_it=12, stop_div=False, show_plot=False, suggest_funcs=None)
            assert spy.counts()[:2].tolist() == [[1] * N] * 2
        learn.fit(3)
        runs.append(spy.trained[-3:])
    assert runs[0] == runs[1]


def test_seeds(method):
    """A seed, or `set_seed`, repeats a run; without either, runs differ"""

    def run(seed=None, everything=None):
        learn = rows()
        set_seed(everything) if everything else torch.seed()
        return spied_fit(learn, method.make(SCORES, seed=seed), 2).trained

    assert run(1) == run(1) != run(2)
    assert run(everything=1) == run(everything=1)
    assert run() != run()


def test_batch_norm(method):
    """BatchNorm learns from the training batches alone, and stays frozen where it was"""
    learn = rows()
    spy = spied_fit(learn, method.make(SCORES, seed=0))
    assert learn.model[1].num_batches_tracked == sum(map(len, spy.trained))

    learn = rows()
    learn.model[1].requires_grad_(False)
    spied_fit(learn, method.make(SCORES, seed=0), 3, BnFreeze())
    assert learn.model[1].num_batches_tracked == 0


def test_columns_and_plots(method):
    """`report=True` adds two columns to the table, and both plots show the run"""
    learn, cb = rows(), method.make(SCORES, seed=0, report=True)
    planned = cb.plot_schedule(3).images[0].get_array()
    counts = spied_fit(learn, cb).counts()
    assert learn.recorder.metric_names[-3:] == ["seen", "difficulty", "time"]
    seen, difficulty = np.array(learn.recorder.values)[:, -2:].T
    assert seen == pytest.approx((counts > 0).mean(1))
    if method.density and getattr(cb, "scores", None) is not None:
        assert difficulty == pytest.approx(counts @ DIFFICULTY / N)
    drawn = cb.plot_drawn().images[0].get_array()
    assert planned.shape[1] == 3 and drawn.mean(0).tolist() == pytest.approx(counts.mean(1))
    assert len(learn.validate(cbs=cb)) == 1
