"""Trains through each of the other trainers, and notes the examples that each epoch's steps were given.

Run as a script, it is one of several processes, and writes those notes to the folder that it is given.
"""

import json
import os
import sys
from pathlib import Path

import lightning
import torch
from torch.utils.data import DataLoader, StackDataset, TensorDataset
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

from curriculum_fa import CurriculumSampler, Moving

N, EPOCHS, BATCH = 48, 3, 4
NUMBERS = torch.arange(N)  # Each example's input, and its difficulty
PAIRS = TensorDataset(NUMBERS, NUMBERS % 2)
DICTS = StackDataset(input_ids=NUMBERS[:, None], labels=NUMBERS % 2)


def sampler(dataset=PAIRS, batch_size=BATCH, **options):
    return CurriculumSampler(
        dataset, NUMBERS, Moving(0, 1, 0.2), EPOCHS, batch_size, labels=NUMBERS % 2, **options
    )


def in_torch(folder, rank=0, world_size=1):
    loader, epochs = DataLoader(PAIRS, BATCH, sampler=sampler(rank=rank, world_size=world_size)), []
    for epoch in range(EPOCHS):
        loader.sampler.set_epoch(epoch)
        epochs.append([number for inputs, _ in loader for number in inputs.tolist()])
    return epochs


def in_lightning(folder, rank=0, world_size=1, splits=True):
    epochs = [[] for _ in range(EPOCHS)]

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = torch.nn.Embedding(N, 2)

        def train_dataloader(self):
            own = {} if splits else dict(rank=self.trainer.global_rank, world_size=self.trainer.world_size)
            return DataLoader(PAIRS, BATCH, sampler=sampler(**own))

        def training_step(self, batch):
            epochs[self.current_epoch] += batch[0].tolist()
            return torch.nn.functional.cross_entropy(self.model(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    options = dict(accelerator="cpu", devices=world_size, use_distributed_sampler=splits, barebones=True)
    lightning.Trainer(max_epochs=EPOCHS, default_root_dir=folder, **options).fit(Module())
    return epochs


def tiny_bert():
    sizes = dict(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1)
    return BertForSequenceClassification(BertConfig(vocab_size=N, **sizes))


def in_transformers(folder, rank=0, world_size=1, resume=None):
    epochs = [[] for _ in range(EPOCHS)]

    class CurriculumTrainer(Trainer):
        def _get_train_sampler(self, *arguments):
            return sampler(DICTS)

        def training_step(self, model, inputs, *arguments):
            epochs[self.state.global_step * BATCH * world_size // N] += inputs["input_ids"].ravel().tolist()
            return super().training_step(model, inputs, *arguments)

    options = dict(num_train_epochs=EPOCHS, per_device_train_batch_size=BATCH, use_cpu=True, save_steps=15)
    arguments = TrainingArguments(str(folder), ddp_backend="gloo" if world_size > 1 else None, **options)
    CurriculumTrainer(tiny_bert(), arguments, train_dataset=DICTS).train(resume)
    return epochs


if __name__ == "__main__":
    given = Path(sys.argv[1]), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    notes = {
        "torch": in_torch(*given),
        "transformers": in_transformers(*given),
        "lightning": in_lightning(*given),
        "lightning, split by the sampler": in_lightning(*given, splits=False),
    }
    (given[0] / f"{given[1]}.json").write_text(json.dumps(notes))
