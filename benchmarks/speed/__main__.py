"""Time each feature beside its best alternative, on one thread, by process CPU time.

    python -m benchmarks.speed [PART ...] [OPTIONS]

Each part replaces its own rows of the table, in results/speed/PART.csv.
"""

import argparse
import gc
import os
from importlib import import_module

import torch
from threadpoolctl import threadpool_limits

from .table import save

# Each part's module, and the options that it cannot run without.
PARTS = {
    "sampling": ("sampling", []),
    "fits": ("fits", []),
    "self_paced": ("fits", []),
    "selective": ("fits", []),
    "memory": ("fits", []),
    "transfer": ("transfer", []),
    "photos": ("transfer", ["photos"]),
    "sizes": ("transfer", ["photos"]),
    "features": ("features", []),
    "classes": ("features", []),
    "svm": ("features", []),
    "scorers": ("scorers", []),
    "loaders": ("loaders", []),
    "studies": ("studies", []),
    "commands": ("front", []),
    "widgets": ("front", []),
    "language": ("language", []),
    "language_memory": ("language_memory", ["large_corpus"]),
    "peers": ("language", ["rnnlm", "faster_rnnlm"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of: {' '.join(PARTS)}")
    parser.add_argument("--cifar10", help="a local copy, in place of a download")
    parser.add_argument("--photos", help="a folder of large photographs, in train/CLASS and val/CLASS")
    parser.add_argument("--corpus", default="masc", help="a corpus's name or file")
    parser.add_argument("--large-corpus", help="a file several times as large")
    parser.add_argument("--rnnlm", help="a build of github.com/mspandit/rnnlm")
    parser.add_argument("--faster-rnnlm", help="a build of github.com/yandex/faster-rnnlm")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"  # For the commands
    for part in arguments.parts:
        module, needs = PARTS[part]
        if missing := [name.replace("_", "-") for name in needs if getattr(arguments, name) is None]:
            print(f"{part} keeps its stored rows: it needs --{missing[0]}")
            continue
        measure = getattr(import_module(f".{module}", __package__), part)
        gc.freeze()  # Or each collection before a timing would walk through all the libraries
        with threadpool_limits(1):
            if rows := list(measure(arguments) or []):
                save(part, rows)


if __name__ == "__main__":
    main()
