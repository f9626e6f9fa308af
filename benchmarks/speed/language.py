"""The general language model: its time beside two C++ toolkits', and how it grows with the text.

Beside the toolkits, everything has 200 sigmoid units, the same vocabulary and split, and a fresh state
for each sentence. Each toolkit runs once, to its own stop.
"""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from curriculum_fa import LMSettings, LMTrainer, load_corpus, split_corpus

from .table import row, speed_up, timed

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
        command = [Path(program).absolute(), "-rnnlm", name, *arguments.split()]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return done.stdout + done.stderr

    seconds, _ = timed(run, f"-train train -valid valid -hidden {HIDDEN} {options}")
    return seconds, to_perplexity(re.search(pattern, run("-test test"))[1])


def run_ours(split, settings):
    trainer = LMTrainer(split, settings)
    return trainer, trainer.model("base")


def perplexity(trainer, model):
    """With `<unk>` as a word, as the peers count it."""
    text = model.vocabulary.encode(trainer.parts["test"]["sentence"])
    return np.exp(-model.networks[0].word_scores(text).mean())


def words(split):
    return f"{sum(sentence.count(' ') + 1 for sentence in split['sentence']):,} words"


def peers(arguments):
    split = split_corpus(load_corpus(arguments.corpus))
    cases = [("rnnlm", arguments.rnnlm, 2, 5), ("faster-rnnlm", arguments.faster_rnnlm, 1, 2)]
    with TemporaryDirectory() as folder:
        write_texts(split, folder)
        for name, program, epochs, least in cases:
            theirs, theirs_reached = run_peer(name, program, folder)
            settings = [LMSettings(HIDDEN, epochs=epochs, seed=seed, lr=0.01) for seed in range(SEEDS)]
            ours, trained = zip(*(timed(run_ours, split, each) for each in settings), strict=True)
            ratios = [perplexity(*each) / theirs_reached for each in trained]
            job, size = f"A language model, {epochs} epoch{'s' * (epochs > 1)}", words(split)
            yield speed_up(job, "function", size, name, ours, theirs, least)
            yield row(job, "function", size, name, ratios, "× the perplexity", most=1)


def language(arguments):
    for corpus in ("sample", arguments.corpus):
        split, settings = split_corpus(load_corpus(corpus)), LMSettings(epochs=1)
        seconds, trained = zip(*(timed(run_ours, split, settings) for _ in range(SEEDS)), strict=True)
        scoring = [timed(perplexity, *each)[0] for each in trained]
        for job, times in ("A default language model, 1 epoch", seconds), ("Scoring its test text", scoring):
            yield row(job, "function", words(split), "", times, "seconds", seconds=times)
