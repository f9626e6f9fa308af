"""Set-ups in which a curriculum could silently go wrong."""

import numpy as np
import pandas as pd
import pytest
import torch
from conformance.learners import BATCH, NUMBERS, N, class_of, datasets, image_files, rows, table
from conformance.spying import DIFFICULTY, SCORES, spied_fit
from fastai.data.load import DataLoader
from fastai.tabular.all import Normalize, TabularDataLoaders, tabular_learner
from fastai.vision.all import Callback, CancelFitException, DataLoaders, ImageDataLoaders, Learner, set_seed
from torch import nn
from torch.utils import data

import curriculum_fa as cfa


def learner(x, y, model, loss_func):
    dataset = data.TensorDataset(x, y)
    return Learner(DataLoaders(data.DataLoader(dataset, 20), data.DataLoader(dataset, 200)), model, loss_func)


def test_loaders_replaced_during_the_fit():
    learn = rows()
    bigger = Callback(after_epoch=lambda cb: setattr(cb.learn, "dls", rows(bs=16).dls))
    assert [len(epoch) for epoch in spied_fit(learn, cfa.Vanilla(), 2, bigger).trained] == [6, 3]

    other = rows(DataLoader(data.Subset(datasets()[0], range(N - 1, -1, -1)), BATCH)).dls
    with pytest.raises(ValueError, match="changed during the fit"):
        rows().fit(2, cbs=[cfa.Vanilla(), Callback(after_epoch=lambda cb: setattr(cb.learn, "dls", other))])


@pytest.mark.parametrize("sigmoid", [False, True])
def test_binary_floats_are_classes(sigmoid):
    set_seed(0)
    y = (torch.arange(200) < 20).float()[:, None]
    model = nn.Sequential(nn.Linear(1, 1), nn.Sigmoid() if sigmoid else nn.Identity())
    learn = learner(4 * y - 2, y, model, nn.BCELoss() if sigmoid else nn.BCEWithLogitsLoss())
    dynamics, bell = cfa.TrainingDynamics(), cfa.StaticNormal(y.ravel(), mu=0, sigma=0.1)
    learn.fit(6, 0.3, cbs=dynamics)
    assert dynamics.first_learnt().difficulty.max() < 6
    assert cfa.teacher_scores(learn.dls, model).confidence.min() > 0.9
    learn.fit(1, cbs=bell)
    assert bell.counts[:20].sum() == 20


def test_counts_are_not_classes():
    def own_loss(pred, target, reduction="mean"):
        return nn.functional.l1_loss(pred.ravel(), target.float(), reduction=reduction)

    learn = learner(torch.zeros(100, 1), torch.arange(100), nn.Linear(1, 1), own_loss)
    cb = cfa.Curriculum(cfa.SelfPaced(), cfa.Uniform(0, 0.5))
    learn.fit(1, cbs=cb)
    assert cb.counts.tolist() == [2] * 50 + [0] * 50


def test_ignored_labels():
    y = torch.tensor([0, 1, 0, -100] * 10)
    cb = cfa.StaticNormal(cfa.SelfPaced())
    learner(torch.randn(40, 1), y, nn.Linear(1, 2), nn.CrossEntropyLoss()).fit(1, cbs=cb)
    assert cb.counts.sum() == 40


def test_file_names_match_a_column():
    frame = pd.DataFrame(
        {"name": [path.name for path in image_files()], "label": map(class_of, image_files())}
    )
    dls = ImageDataLoaders.from_df(frame, image_files()[0].parent, seed=0, bs=BATCH, num_workers=0)
    cb = cfa.Vanilla(cfa.Scores(NUMBERS, items=frame["name"])[::-1])
    Learner(dls, nn.Sequential(nn.Flatten(), nn.Linear(48, 2))).fit(1, cbs=cb)
    assert cb.difficulty.tolist() == dls.train_ds.items.index.tolist()


def test_a_teacher_with_another_encoding():
    def loaders(frame):
        options = {
            "cat_names": [],
            "cont_names": ["number"],
            "y_names": "label",
            "valid_idx": [0, 1],
            "bs": 4,
        }
        return TabularDataLoaders.from_df(frame, procs=[Normalize], **options)

    frame = table().astype({"label": str})
    teacher = tabular_learner(loaders(frame), layers=[4])
    with pytest.raises(ValueError, match="test_dl"):
        cfa.teacher_scores(loaders(frame[:20]), teacher)
    own = teacher.dls.test_dl(frame[:20], with_labels=True)
    probabilities, labels = teacher.get_preds(dl=own)
    expected = probabilities.gather(1, labels.long()).ravel().numpy()
    assert cfa.teacher_scores(own, teacher).confidence == pytest.approx(expected, abs=1e-5)


def test_one_callback_on_two_learners():
    cb = cfa.MovingNormal(DIFFICULTY, seed=0)
    assert spied_fit(rows(), cb).trained == spied_fit(rows(), cb).trained
    first, _ = rows().add_cb(cb), rows().add_cb(cb)
    with pytest.raises(ValueError, match="one Learner at a time"):
        first.fit(1)


def test_total_epochs_goes_on_from_a_checkpoint_and_never_overruns(tmp_path):
    learn, other, cb = rows(), rows(), cfa.MovingNormal(DIFFICULTY, total_epochs=4)
    learn.fit(1, cbs=cb)
    learn.save(tmp_path / "first")
    fresh = cb.with_settings()
    assert spied_fit(other.load(tmp_path / "first"), fresh, 2).trained == spied_fit(learn, cb, 2).trained
    learn.fit(4, cbs=cb)
    assert cb.history.index.tolist() == [0, 1, 2, 3]


@pytest.mark.filterwarnings("ignore:.*CUDA")
def test_a_fit_cancelled_under_mixed_precision():
    class Cancel(Callback):
        def after_step(self):
            raise CancelFitException

    cb = cfa.TrainingDynamics()
    rows().to_bf16().fit(1, cbs=[cb, Cancel()])
    assert np.isfinite(cb.losses).all() and cb.counts.sum() == BATCH


def test_own_shuffle_and_reordered_hardness_are_refused():
    with pytest.raises(ValueError, match="shuffle_fn"):
        rows(DataLoader(datasets()[0], BATCH, shuffle=True, shuffle_fn=sorted)).fit(1, cbs=cfa.Vanilla())
    scores = cfa.Scores(DIFFICULTY, SCORES.confidence, items=range(N))
    backwards = data.Subset(datasets()[0], range(N - 1, -1, -1))
    with pytest.raises(ValueError, match="hardness schedule"):
        cfa.CurriculumSampler(backwards, scores, cfa.HardnessSampling(scores).schedule, 1)
