"""Company"""

import pytest
import torch
from fastai.callback.core import Callback, FetchPredsCallback
from fastai.callback.fp16 import MixedPrecision
from fastai.callback.mixup import CutMix, MixUp
from fastai.callback.progress import CSVLogger
from fastai.callback.tracker import EarlyStoppingCallback, SaveModelCallback
from fastai.callback.training import GradientAccumulation, ShortEpochCallback

from .learners import BATCH, N, red, rows, vision
from .spying import SCORES, check_run, spied_fit


class Steps(Callback):
    """Counts the updates, and insists that each reaches every parameter."""

    order, updates = 100, 0

    def before_step(self):
        assert all(parameter.grad is not None for parameter in self.model.parameters())
        self.updates += 1


class CpuMixedPrecision(MixedPrecision):
    """fastai's autocast is for CUDA alone, so this points it at the CPU."""

    def before_fit(self):
        super().before_fit()
        self.autocast = torch.autocast("cpu", torch.bfloat16)


@pytest.mark.parametrize("mix", [MixUp, CutMix], ids=["MixUp", "CutMix"])
def test_mixing(method, mix):
    """MixUp and CutMix leave the draws as they should be"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(vision(), cb, 3, mix(), numbers=red))


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_mixed_precision(method):
    """Under mixed precision (CPU bfloat16), scoring uses it too, and every parameter gets a gradient"""
    learn, cb, steps, types = rows(), method.make(SCORES, seed=0), Steps(), set()
    learn.model.register_forward_hook(lambda model, inputs, output: types.add(output.dtype))
    check_run(method, cb, spied_fit(learn, cb, 3, CpuMixedPrecision("bf16"), steps))
    assert types == {torch.bfloat16} and steps.updates

    with torch.autocast("cpu", torch.bfloat16):
        check_run(method, cb, spied_fit(rows(), cb, 3, Steps()))


def test_gradient_accumulation(method):
    """`GradientAccumulation` counts the examples that are trained on"""
    cb, steps = method.make(SCORES, seed=0), Steps()
    spy = spied_fit(rows(), cb, 3, GradientAccumulation(2 * BATCH), steps)
    check_run(method, cb, spy)
    assert steps.updates == cb.counts.sum() // (2 * BATCH)


def test_early_stopping(method):
    """`EarlyStoppingCallback` stops it, and so does a cut in mid-epoch"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(rows(), cb, 5, EarlyStoppingCallback(min_delta=9)), positions=(0, 0.25))
    spy = spied_fit(rows(), cb, 2, ShortEpochCallback(0.3))
    assert cb.counts.tolist() == spy.counts().sum(0).tolist() and 0 < cb.counts.sum() < 2 * N


def test_saving_and_logging(method, tmp_path):
    """`SaveModelCallback` restores the best model, and `CSVLogger` logs the extra columns"""
    learn, cb, logger = rows(), method.make(SCORES, seed=0, report=True), CSVLogger(tmp_path / "log.csv")
    learn.path = tmp_path
    check_run(method, cb, spied_fit(learn, cb, 3, SaveModelCallback(with_opt=True), logger))
    learn.add_cb(logger)
    log = logger.read_log()
    learn.remove_cb(logger)
    assert log["seen"].tolist() == pytest.approx(cb.history["seen"].tolist())
    assert learn.validate()[0] == pytest.approx(log["valid_loss"].min())


def test_predictions_during_the_fit(method):
    """Another callback may predict between epochs"""
    cb = method.make(SCORES, seed=0)
    check_run(method, cb, spied_fit(rows(), cb, 3, FetchPredsCallback()))
