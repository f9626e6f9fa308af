"""Run the quick reproductions on one thread, and keep their tables, figures and CPU time.

    python benchmarks/reproductions.py [NAME ...] [--cifar10 PATH] [--cifar100 PATH] [--fashion-mnist PATH]

Finished runs are kept in --store, and a second call resumes from them.
"""

import argparse
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import torch

from curriculum_fa import reproduce
from curriculum_fa.utils.files import write_csv

RESULTS = Path(__file__).parent / "results" / "reproductions"
SOURCES = {
    "small-mammals": "cifar100",
    "hardness": "cifar100",
    "superclasses": "cifar100",
    "tails": "cifar100",
    "ending": "cifar100",
    "scorers": "cifar100",
    "schedules": "cifar100",
    "review": "fashion_mnist",
    "hardness-cifar10": "cifar10",
    "cifar10": "cifar10",
    "cifar100": "cifar100",
}


@contextmanager
def timed(name):
    "Add the block's CPU time to minutes.csv, even if it is interrupted. Delete that file with the store."
    start, log = time.process_time(), RESULTS / "minutes.csv"
    try:
        yield
    finally:
        row = pd.DataFrame({"name": [name], "minutes": [round((time.process_time() - start) / 60, 2)]})
        write_csv(pd.concat([pd.read_csv(log), row]) if log.exists() else row, log)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(SOURCES))
    parser.add_argument("--store", default="curriculum_runs")
    for source in "--cifar10", "--cifar100", "--fashion-mnist":
        parser.add_argument(source, help="a local copy")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.names:
        with timed(name):
            report = reproduce(
                name, data=getattr(arguments, SOURCES[name]), store=arguments.store, resume=True
            )
        print(report, flush=True)
        write_csv(report.table, RESULTS / f"{name}.csv")
        (RESULTS / f"{name}.txt").write_text("\n".join([*report.notes, ""]), "utf-8")
        report.figure.savefig(RESULTS / f"{name}.png", dpi=70)


if __name__ == "__main__":
    main()
