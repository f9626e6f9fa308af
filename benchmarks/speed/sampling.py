"""An epoch's sampling, beside torch's `WeightedRandomSampler` and fastai's `WeightedDL`."""

from collections import deque
from functools import partial

import numpy as np
import torch
from fastai.callback.data import WeightedDL
from torch.utils.data import WeightedRandomSampler

import curriculum_fa as cfa
from curriculum_fa.core.ranking import draw_epoch

from .table import duration, speed_up, take_turns

BATCH, BELL = 64, cfa.Normal(0.3, 0.3)


def consume(sampler):
    """Take the indices one by one, as a loader does."""
    deque(sampler, maxlen=0)


def at_size(n, runs):
    """The rivals are handed their weights, and balance nothing. Each row is against the quicker of them."""
    rng = np.random.default_rng(0)
    difficulty, rankings, size = rng.random(n), {}, f"{n:,} examples"
    for classes in (10, 1000 if n > 10**4 else 100):
        rank = partial(cfa.Ranking, difficulty, rng.integers(classes, size=n), seed=0)
        rankings[classes] = rank()
    yield duration("The fixed ranking, once a fit", "function", size, rank, 3)

    p, dataset = (
        rankings[10].probabilities(BELL),
        torch.utils.data.TensorDataset(torch.zeros(n), torch.arange(n) % 10),
    )
    sampler = cfa.CurriculumSampler(dataset, difficulty, BELL, runs, BATCH)
    theirs, loader = WeightedRandomSampler(p, n), WeightedDL(range(n), BATCH, p, shuffle=True, num_workers=0)
    rivals = {
        "WeightedRandomSampler": lambda run: consume(theirs),
        "WeightedDL": lambda run: loader.get_idxs(),
    }
    ours = {
        **{
            ("An epoch's sampling", "function", f"{size}, {classes:,} classes"): (
                lambda run, ranking=ranking: draw_epoch(ranking, [BELL], n, BATCH, rng)
            )
            for classes, ranking in rankings.items()
        },
        ("An epoch's sampling", "CurriculumSampler", f"{size}, 10 classes"): lambda run: consume(sampler),
        ("draw", "function", size): lambda run: cfa.draw(p, n, run),
    }
    seconds = take_turns(rivals | ours, runs)
    quicker, slower = sorted(rivals, key=lambda name: seconds[name].mean())
    least = 5 if n >= 10**6 else 1
    for case in ours:
        yield speed_up(*case, quicker, seconds[case], seconds[quicker], least)
    yield speed_up(*(first := next(iter(ours))), slower, seconds[first], seconds[slower], least)


def sampling(arguments):
    rows = [
        each for n, runs in ((10**4, 20), (10**5, 10), (10**6, 7), (10**7, 3)) for each in at_size(n, runs)
    ]
    return sorted(rows, key=lambda each: (each["job"], each["interface"] != "function"))
