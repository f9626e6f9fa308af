"""Peak memory to read a corpus, train the general model for an epoch and score the test text."""

import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from curriculum_fa.text.training import LMSettings, prepare

from .language import perplexity, words
from .table import row


def peak():
    # Linux's own figure, in KiB. getrusage would inherit the peak of the process that started this one.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(corpus):
    imports = peak()
    trainer = prepare(corpus, LMSettings(epochs=1), labelled=False)
    perplexity(trainer, trainer.model("base"))
    return row("A language model, peak memory", "function", words(trainer.split), "", peak() - imports, "MiB")


def language_memory(arguments):
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return list(pool.map(measure, [arguments.corpus, arguments.large_corpus]))
