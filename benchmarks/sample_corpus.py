"""Cut the package's sample corpus from public-domain texts in NLTK's data.

python -m nltk.downloader gutenberg inaugural
python benchmarks/sample_corpus.py
"""

import re
from pathlib import Path

import pandas as pd
from nltk.corpus import gutenberg, inaugural

from curriculum_fa.text.corpus import normalise

DOCUMENTS, WORDS = 10, 600


def sentences(text):
    """The first `WORDS` words or so, in whole sentences and clauses, without verse numbers."""
    text, words = re.sub(r"\d+:\d+|(?<=\bMr)\.|(?<=\bMrs)\.", " ", text), 0
    for sentence in map(normalise, re.split(r"[.!?;:]", text)[1:]):
        if sentence and words < WORDS:
            words += len(sentence.split())
            yield sentence


def passages(book, length):
    """Evenly spaced passages from the first `length` characters, after the front matter."""
    text = gutenberg.raw(book)[30_000 : 30_000 + length]
    return [text[number * length // DOCUMENTS :][:10_000] for number in range(DOCUMENTS)]


def main():
    domains = {
        "austen": passages("austen-emma.txt", 100_000),
        "bible": passages("bible-kjv.txt", 100_000),
        "carroll": passages("carroll-alice.txt", 100_000),
        "melville": passages("melville-moby_dick.txt", 100_000),
        "speeches": [inaugural.raw(name) for name in inaugural.fileids()[2 : 2 + DOCUMENTS]],
    }
    rows = [
        (domain, number, sentence)
        for domain, documents in domains.items()
        for number, text in enumerate(documents, 1)
        for sentence in sentences(text)
    ]
    path = Path(__file__).parents[1] / "curriculum_fa/text/sample.tsv"
    pd.DataFrame(rows, columns=["domain", "document", "sentence"]).to_csv(path, sep="\t", index=False)


if __name__ == "__main__":
    main()
