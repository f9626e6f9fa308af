"""`CurriculumSampler` in a torch loop, Lightning and Hugging Face's Trainer; its models in a Learner."""

import os
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pytest
import torch
from fastai.vision.all import DataLoaders, Learner
from processes import run_two_ranks

from curriculum_fa import InfoBatch


@pytest.fixture(scope="module")
def trainers():
    "Imported late: the libraries take seconds to load, and every worker collects this file."
    with patch.dict(os.environ):  # The trainers leave settings there
        yield import_module("other_trainers")


def draws(sampler):
    epochs = [list(sampler) for _ in range(sampler.epochs)]
    assert np.mean(epochs[0]) + 5 < np.mean(epochs[1]) < np.mean(epochs[2]) - 5  # From easy to hard
    return epochs


@pytest.mark.parametrize("name", ["torch", "lightning", "transformers"])
def test_each_epoch_trains_on_its_own_draw(trainers, name, tmp_path):
    assert getattr(trainers, f"in_{name}")(tmp_path) == draws(trainers.sampler())


def test_a_resumed_trainer_goes_on_with_the_same_draw(trainers, tmp_path):
    whole = trainers.in_transformers(tmp_path)
    resumed = trainers.in_transformers(tmp_path, resume=str(tmp_path / "checkpoint-15"))
    assert resumed == [[], whole[1][3 * trainers.BATCH :], whole[2]]


@pytest.mark.slow
def test_two_processes_split_the_draw_once(trainers, tmp_path):
    first, second = run_two_ranks("callbacks.other_trainers", tmp_path)
    alone, shared = draws(trainers.sampler()), draws(trainers.sampler(batch_size=2 * trainers.BATCH))

    def joined(name, run):
        "The two processes' examples, taking `run` from each in turn."
        parts = np.reshape([first[name], second[name]], (2, trainers.EPOCHS, -1, run))
        return parts.transpose(1, 2, 0, 3).reshape(trainers.EPOCHS, -1).tolist()

    assert joined("torch", 1) == joined("lightning, split by the sampler", 1) == shared
    assert joined("transformers", trainers.BATCH) == alone
    assert np.sort(joined("lightning", 1)).tolist() == np.sort(alone).tolist()


def test_a_text_model_trains_in_a_learner(trainers):
    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = trainers.tiny_bert()

        def forward(self, input_ids, attention_mask):
            return self.model(input_ids=input_ids, attention_mask=attention_mask).logits

    rows = [(number[None], torch.ones(1), number % 2) for number in trainers.NUMBERS]
    learn = Learner(DataLoaders.from_dsets(rows, rows, bs=8), Logits(), torch.nn.CrossEntropyLoss())
    with learn.no_bar(), learn.no_logging():
        learn.fit(4, cbs=(cb := InfoBatch(seed=0)))
    assert cb.history["seen"][0] == 1 > cb.history["seen"][1]  # It has read each example's loss.
