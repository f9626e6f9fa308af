"""Processor time for the general model to reach the final perplexity of two C++ toolkits.

    python benchmarks/lm_speed.py masc --rnnlm PROGRAM --faster-rnnlm PROGRAM

The programs are builds of github.com/mspandit/rnnlm and github.com/yandex/faster-rnnlm. Everything has 200
sigmoid units, one thread, the same vocabulary and split, and a fresh state for each sentence.
"""

import argparse
import re
import resource
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from curriculum_fa import LMSettings, LMTrainer, load_corpus, split_corpus
from curriculum_fa.files import write_csv

HIDDEN, SEEDS = 200, 3
PEERS = {
    # Options for training, and how to read a perplexity from the output of a test.
    "rnnlm": (
        "-class 100 -bptt 4 -bptt-block 10 -independent -binary -rand-seed 1",
        r"PPL net: (\S+)",
        float,
    ),
    "faster-rnnlm": ("-threads 1", r"Test entropy (\S+)", lambda bits: 2 ** float(bits)),
}


def write_texts(split, folder):
    """The peers read a file in order, so they get it shuffled."""
    trainer = LMTrainer(split)
    known = set(trainer.vocabulary.words)
    for part, rows in trainer.parts.items():
        lines = rows["sentence"].sample(frac=1, random_state=0)
        text = "".join(
            " ".join(w if w in known else "_unknown" for w in line.split()) + "\n" for line in lines
        )
        Path(folder, part).write_text(text)


def run_peer(name, program, folder):
    options, pattern, to_perplexity = PEERS[name]

    def run(arguments):
        command = [program.absolute(), "-rnnlm", name, *arguments.split()]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return done.stdout + done.stderr

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(f"-train train -valid valid -hidden {HIDDEN} {options}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    perplexity = to_perplexity(re.search(pattern, run("-test test"))[1])
    return {"program": name, "perplexity": perplexity, "seconds": seconds}


def run_ours(split, epochs, seed):
    start = time.process_time()
    trainer = LMTrainer(split, LMSettings(HIDDEN, epochs=epochs, seed=seed, lr=0.01))
    model = trainer.model("base")
    seconds = time.process_time() - start
    scores = model.word_scores(model.vocabulary.encode(trainer.parts["test"]["sentence"]))
    row = {"perplexity": np.exp(-scores.mean()), "seconds": seconds}
    return {"program": "curriculum-fa", "epochs": epochs, "seed": seed, **row}


def main():
    start_up = time.process_time()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    for name in PEERS:
        parser.add_argument(f"--{name}", dest=name, type=Path, required=True)
    arguments = vars(parser.parse_args())
    torch.set_num_threads(1)
    split = split_corpus(load_corpus(arguments["corpus"]))
    rows = [
        run_ours(split, epochs, seed) | {"start_up": start_up} for epochs in (1, 2) for seed in range(SEEDS)
    ]
    with TemporaryDirectory() as folder:
        write_texts(split, folder)
        rows += [run_peer(name, arguments[name], folder) for name in PEERS]
    write_csv(table := pd.DataFrame(rows).round(1), Path(__file__).parent / "results/lm_speed.csv")
    print(table)


if __name__ == "__main__":
    main()
