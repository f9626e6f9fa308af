"""Peak memory to read a corpus, train the general model for an epoch and score the test text.

python benchmarks/lm_memory.py masc.tsv.gz lm_eltec.tsv.gz
"""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from curriculum_fa.files import write_csv


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB


def measure(path):
    from curriculum_fa.text.training import LMSettings, prepare

    imports = peak()
    trainer = prepare(path, LMSettings(epochs=1), labelled=False)
    model = trainer.model("base")
    model.word_scores(model.vocabulary.encode(trainer.parts["test"]["sentence"]))
    words = sum(sentence.count(" ") + 1 for sentence in trainer.split["sentence"])
    return {
        "corpus": Path(path).name,
        "words": words,
        "peak_mib": peak(),
        "above_imports_mib": peak() - imports,
    }


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        table = pd.DataFrame(pool.map(measure, sys.argv[1:])).round()
    write_csv(table, Path(__file__).parent / "results/lm_memory.csv")
    print(table)
