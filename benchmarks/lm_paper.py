"""The language-model paper's tables, at the quick preset.

    python benchmarks/lm_paper.py brown --data brown.tsv.gz --runs RUNS
    python benchmarks/lm_paper.py masc --data masc.tsv.gz --runs RUNS
    python benchmarks/lm_paper.py rescoring --data FOLDER --runs RUNS

Without --data, NLTK downloads Brown or MASC.
"""

import argparse
from pathlib import Path

from curriculum_fa.papers.reproduce import reproduce
from curriculum_fa.utils.files import write_csv

RESULTS = Path(__file__).parent / "results"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["brown", "masc", "rescoring"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=Path, required=True, help="a folder for the networks, to resume from")
    arguments = parser.parse_args()
    name, options = arguments.name, {"data": arguments.data, "out": arguments.runs}
    if name == "rescoring":
        report = reproduce("lm-rescoring", **options)
    else:
        report = reproduce("lm-domains", corpus=name, **options)
        write_csv(report.overall.round(4), RESULTS / f"lm_{name}_overall.csv")
        write_csv(report.pairs.round(4), RESULTS / f"lm_{name}_pairs.csv")
    write_csv(report.table.round(4), RESULTS / f"lm_{name}.csv")
    print(report)


if __name__ == "__main__":
    main()
