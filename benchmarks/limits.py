"""Reads each kind of table just under and just over the size limit, with time and memory capped.

python benchmarks/limits.py        needs 1 GiB of disk and 8 GiB of memory; writes results/limits.csv
"""

import gzip
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from curriculum_fa import Scores, load_corpus, read_nbest
from curriculum_fa.utils.files import MAX_TEXT_BYTES

CAPS = {resource.RLIMIT_AS: 8 * 2**30, resource.RLIMIT_CPU: 300}
SENTENCES = load_corpus("sample")["sentence"].tolist()
NUMBERS = list(map(str, np.random.default_rng(0).random(100_003)))


def sentence(row):
    return f"{SENTENCES[row % len(SENTENCES)]} {row}"


def score(row):
    return NUMBERS[row % len(NUMBERS)]


TABLES = {
    "scores": (
        Scores.load,
        "item,label,difficulty,confidence",
        lambda row: f"train/class{row % 100}/{row}.jpg,class{row % 100},{score(row)},{score(row + 1)}",
    ),
    "corpus": (
        load_corpus,
        "domain,document,sentence",
        lambda row: f"domain{row // 100 % 10},{row // 100},{sentence(row)}",
    ),
    "N-best lists": (
        read_nbest,
        "utterance,hypothesis,score,reference",
        lambda row: f"u{row // 10},{sentence(row)},-{score(row)},{sentence(row - row % 10)}",
    ),
}


def fill(path, header, line):
    with path.open("wb") as file:
        room = MAX_TEXT_BYTES - file.write(f"{header}\n".encode())
        for row in count():
            if (room := room - len(text := f"{line(row)}\n".encode())) < 0:
                return
            file.write(text)


def capped(read, path):
    for kind, cap in CAPS.items():
        resource.setrlimit(kind, (cap, cap))
    start = time.process_time()
    try:
        outcome = f"{len(read(path)):,} rows"
    except ValueError as error:
        assert "limit" in str(error), error
        outcome = "refused"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {"outcome": outcome, "seconds": round(time.process_time() - start, 1), "peak_gib": round(peak, 1)}


def measure(name, size, read, path):
    with ProcessPoolExecutor(1) as pool:
        row = {"table": name, "size": size, **pool.submit(capped, read, path).result()}
    print(row, flush=True)
    return row


if __name__ == "__main__":
    rows = []
    with TemporaryDirectory() as folder:
        path, packed = Path(folder, "table.csv"), Path(folder, "table.csv.gz")
        for name, (read, header, line) in TABLES.items():
            fill(path, header, line)
            rows.append(measure(name, "just under", read, path))
            with path.open("a") as file:
                file.write("\n" * 10_000)
            rows.append(measure(name, "just over", read, path))
        packed.write_bytes(gzip.compress(b"a,b\n" * 2**22) * 640)
        rows.append(measure("corpus", "10 GiB, gzipped", load_corpus, packed))
    pd.DataFrame(rows).to_csv(Path(__file__).parent / "results/limits.csv", index=False)
