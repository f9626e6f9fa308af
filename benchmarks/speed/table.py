"""Timing, and the rows of the speed table."""

import gc
import os
import random
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from curriculum_fa.utils.files import write_csv

RESULTS = Path(__file__).parents[1] / "results"


def cpu_seconds():
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def timed(job, *arguments, **options):
    """The CPU seconds that a call takes, with any process that it starts, and its result."""
    gc.collect()
    start = cpu_seconds()
    result = job(*arguments, **options)
    return cpu_seconds() - start, result


def cache_at(folder):
    """A context in which the feature cache is in `folder`, or "off"."""
    return patch.dict(os.environ, CURRICULUM_FA_CACHE=folder)


def take_turns(jobs, runs):
    """The seconds of each named job, called with the run's number. The order is shuffled for each run."""
    seconds = {name: np.zeros(runs) for name in jobs}
    for run in range(runs):
        for name in random.Random(run).sample(list(jobs), len(jobs)):
            seconds[name][run] = timed(jobs[name], run)[0]
    return seconds


def row(job, interface, size, rival, values, unit, least=None, most=None, seconds=np.nan):
    """A row for `values`, one from each run, whose mean should be at `least` or at `most` a target."""
    values = pd.Series(np.atleast_1d(values), dtype=float)
    target, met = "", ""
    if least is not None or most is not None:
        target = f"≥ {least:g}" if most is None else f"≤ {most:g}"
        met = "yes" if (values.mean() >= least if most is None else values.mean() <= most) else "no"
    figures = {"seconds": np.mean(seconds), "figure": values.mean(), "SE": values.sem()}
    return {
        **dict(job=job, interface=interface, size=size, rival=rival),
        **{name: float(f"{value:.4g}") for name, value in figures.items()},
        **dict(unit=unit, runs=len(values), target=target, met=met),
    }


def speed_up(job, interface, size, rival, ours, theirs, least=None):
    """A row for how many times as fast we are, from the seconds of each run."""
    return row(job, interface, size, rival, np.divide(theirs, ours), "× as fast", least=least, seconds=ours)


def slow_down(job, interface, size, rival, ours, theirs, most=None):
    """A row for how many times as long we take."""
    return row(job, interface, size, rival, np.divide(ours, theirs), "× the time", most=most, seconds=ours)


def duration(job, interface, size, call, runs, most=None):
    """A row for how long `call` takes."""
    seconds = [timed(call)[0] for _ in range(runs)]
    return row(job, interface, size, "", seconds, "seconds", most=most, seconds=seconds)


def save(part, rows):
    """Replace one part of the table."""
    table = pd.DataFrame(rows)
    print(table.to_string(index=False), flush=True)
    write_csv(table, RESULTS / "speed" / f"{part}.csv")
