"""One of the two processes of `test_two_ranks`: fits every method, and writes down what it trained on."""

import json
import os
import sys
from pathlib import Path

import torch
from fastai.callback.training import GradientAccumulation
from fastai.distributed import DistributedDL

from .learners import BATCH, KINDS
from .methods import METHODS
from .spying import SCORES, spied_fit


def broadcast_on_cpu(dl, indices, rank):
    # fastai's own calls .cuda(). Only its validation loader needs this.
    tensor = torch.tensor(indices)
    torch.distributed.broadcast(tensor, rank)
    return tensor.tolist()


def main(folder):
    DistributedDL._broadcast = broadcast_on_cpu
    rank, results = int(os.environ["RANK"]), {}
    for name, method in METHODS.items():
        for kind in ("DataLoaders.from_dsets", "WeightedDL"):
            learn, cb = KINDS[kind].make(), method.make(SCORES, draws_per_epoch=3)
            torch.manual_seed(rank)  # With no seed given, the ranks must still agree on one
            with learn.distrib_ctx(sync_bn=False):
                spy = spied_fit(learn, cb, 3, GradientAccumulation(2 * BATCH), fit="fit_one_cycle")
            weights = torch.cat([parameter.flatten() for parameter in learn.model.parameters()]).tolist()
            results[f"{name} on {kind}"] = {
                "trained": spy.trained,
                "counts": cb.counts.tolist(),
                "weights": weights,
            }
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
