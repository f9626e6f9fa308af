"""`corrupt_dls` on each kind of loader, judged by the batches that come out."""

import pickle

import numpy as np
import pytest
import torch
from conformance.learners import KINDS, LABELS, WEIGHTS, N, vision

import curriculum_fa as cfa
from curriculum_fa.bridge.loader import Source
from curriculum_fa.experiment.folds import hold_out

CLASSIFIERS = [
    "images with one label",
    "tabular",
    "DataLoaders.from_dsets",
    "array_loaders",
    "torch DataLoader",
]


def contents(dl):
    source = Source(dl)
    batches = [batch for _, batch in source.load(np.arange(source.n), augment=False)]
    x = np.concatenate([batch[-2].flatten(1).numpy() for batch in batches])
    return x, np.concatenate([batch[-1].numpy().ravel() for batch in batches])


@pytest.mark.parametrize("kind", ["random", "flip", "shuffle", "gaussian"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_only_the_hits_change(name, kind):
    learn = KINDS[name].make()
    dls, (x, y) = learn.dls, contents(learn.dls.train)
    spoilt = cfa.corrupt_dls(dls, kind, 0.5, seed=2)
    new_x, new_y = contents(spoilt.dls.train)
    changed = (new_x != x).any(1)
    assert spoilt.hit.sum() == N // 2 and spoilt.dls.valid is dls.valid
    if kind in ("random", "flip"):
        assert not changed.any() and spoilt.bad.any() and np.array_equal(new_y != y, spoilt.bad)
    else:
        assert np.array_equal(new_y, y) and not changed[~spoilt.bad].any()
        # The in-memory images are of one colour, which neither corruption can change.
        assert changed[spoilt.bad].mean() > 0.8 or name == "array_loaders"
    assert np.array_equal(Source(spoilt.dls.train).labels, new_y)
    assert np.array_equal(contents(spoilt.dls.train)[0], new_x)
    assert all(map(np.array_equal, contents(dls.train), (x, y)))
    assert np.array_equal(Source(spoilt.dls.train).items, Source(dls.train).items)
    if name != "tabular":  # Its loader draws with replacement
        assert sum(int(batch[-1].sum()) for batch in spoilt.dls.train) == new_y.sum()
    learn.dls = spoilt.dls
    with learn.no_bar(), learn.no_logging():
        learn.fit(1)


@pytest.mark.parametrize("kind", ["random", "gaussian"])
def test_damage_survives_a_split_and_pickling(kind):
    dls = cfa.corrupt_dls(vision().dls, kind, 0.5).dls
    expected = [values[8:] for values in contents(dls.train)]
    for copied in dls, pickle.loads(pickle.dumps(dls)):
        assert all(
            map(np.array_equal, contents(hold_out(copied, np.arange(8, N), np.arange(8)).train), expected)
        )


@pytest.mark.parametrize("name", ["WeightedDL", "WeightedRandomSampler"])
def test_a_loaders_weights_stay(name):
    weights = Source(cfa.corrupt_dls(KINDS[name].make().dls).dls.train).weights
    assert np.allclose(weights / weights.sum(), WEIGHTS / WEIGHTS.sum())


def test_text_has_labels_to_spoil_but_no_pixels():
    dls = KINDS["text classification"].make().dls
    spoilt = cfa.corrupt_dls(dls, "flip", 0.5, flips={0: 1, 1: 0})
    assert np.array_equal(torch.stack([y for _, y in spoilt.dls.train_ds]), LABELS[:N] ^ spoilt.hit)
    for kind, message in ("gaussian", "tokens"), ("flip", "flips="):
        with pytest.raises(ValueError, match=message):
            cfa.corrupt_dls(dls, kind)


@pytest.mark.parametrize("name", ["image regression", "images with several labels", "segmentation"])
def test_other_targets_have_only_inputs_to_spoil(name):
    dls = KINDS[name].make().dls
    assert cfa.corrupt_dls(dls, "shuffle", 0.25).bad.sum() == N // 4
    with pytest.raises(ValueError, match="one class"):
        cfa.corrupt_dls(dls, "random")
