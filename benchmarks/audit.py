"""`audit_labels` beside cleanlab's Datalab, its teachers beside each other, and its time on large tables.

    python benchmarks/audit.py peers teachers scale --features FOLDER

It needs `cleanlab[datalab]`, `sentence-transformers` and `rdata`. Times are CPU seconds, on one thread.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import audit_data as data
import noisy_data
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from threadpoolctl import threadpool_limits

import curriculum_fa as cfa
from curriculum_fa.scoring.encoding import encode

SEEDS = range(3)


def by_audit(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.argsort(cfa.audit_labels(x, y).suspects(len(y)).index)


def by_datalab(x: np.ndarray, y: np.ndarray, logistic: bool = False, all_checks: bool = False) -> np.ndarray:
    "By default, its check of the labels alone. Given features, it fits nearest neighbours, or a line."
    from cleanlab import Datalab

    task = "multilabel" if y.ndim == 2 else "regression" if y.dtype.kind == "f" else "classification"
    labels = [np.flatnonzero(row).tolist() for row in y] if y.ndim == 2 else y
    given = {"features": x}
    if logistic:
        model = OneVsRestClassifier(LogisticRegression()) if y.ndim == 2 else LogisticRegression()
        given = {"pred_probs": cross_val_predict(model, x, y, cv=5, method="predict_proba")}
    lab = Datalab({"y": labels}, task=task, label_name="y", verbosity=0)
    lab.find_issues(**given, issue_types=None if all_checks else {"label": {}})
    return -lab.get_issues("label")["label_score"].to_numpy()


def peers() -> Iterator[dict]:
    for name in data.SETS:
        for seed in SEEDS:
            x, y, wrong = data.load(name, seed)
            methods = {"audit_labels": by_audit}
            if y.ndim == 1:  # With several labels, Datalab needs probabilities
                methods["Datalab"] = by_datalab
                methods["Datalab, all checks"] = lambda x, y: by_datalab(x, y, all_checks=True)
            if y.dtype.kind != "f":
                methods["Datalab, logistic"] = lambda x, y: by_datalab(x, y, logistic=True)
            for method, doubt in methods.items():
                if (name, seed) == (data.SETS[0], 0):
                    doubt(x, y)  # Imports are not timed
                np.random.seed(seed)  # For Datalab
                began, ranking = time.process_time(), doubt(x, y)
                seconds = time.process_time() - began
                yield dict(
                    data=name,
                    method=method,
                    precision=average_precision_score(wrong, ranking),
                    seconds=seconds,
                )


def teachers() -> Iterator[dict]:
    "The seconds are those of making features for a thousand examples, loading the model included."
    genres = pd.factorize(data.sentences()["domain"])[0]
    cases = [
        (name, teacher, data.image_features(teacher))
        for name in ("aggregate", "worst")
        for teacher in data.IMAGE_TEACHERS
    ]
    cases += [
        ("masc", teacher or "TF-IDF", data.sentence_features(teacher))
        for teacher in [None, *data.TEXT_TEACHERS]
    ]
    table = data.sentences()[["sentence"]]
    cases.append(("masc", "skrub", data.cached("skrub", lambda: encode(table, np.full(len(table), True)))))
    for name, teacher, (x, seconds) in cases:
        for seed in SEEDS:
            rows, y, wrong = data.redrawn(genres, seed) if name == "masc" else data.human(name, seed)
            precision = average_precision_score(wrong, by_audit(x[rows], y))
            yield dict(data=name, method=teacher, precision=precision, seconds=1000 * seconds / len(x))


LOGISTIC = """
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale
table = pd.read_csv("table.csv")
labels = table.pop("label")
cross_val_predict(LogisticRegression(), scale(table), labels, cv=5, method="predict_proba")
"""
AUDIT = "from curriculum_fa.cli import main; raise SystemExit(main('audit table.csv --target label'.split()))"
# A process's peak memory starts at its parent's, so a small one in between measures the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-c", sys.argv[1]], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def scale() -> Iterator[dict]:
    "Whole processes, on a CSV file of 20 measurements and 10 classes, with a tenth of its labels wrong."
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for n, seeds in (100_000, SEEDS), (1_000_000, [0]):
        for seed in seeds:
            x, y = make_classification(
                n, 20, n_informative=12, n_classes=10, class_sep=2, flip_y=0, random_state=seed
            )
            table = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=data.redrawn(y, seed)[1])
            with tempfile.TemporaryDirectory() as folder:
                table.to_csv(Path(folder, "table.csv"), index=False)
                for method, code in {"curriculum-fa audit": AUDIT, "five-fold logistic": LOGISTIC}.items():
                    command = [sys.executable, "-c", MEASURE, code]
                    seconds, peak = map(float, subprocess.check_output(command, cwd=folder, env=env).split())
                    yield dict(data=f"{n} rows", method=method, seconds=seconds, megabytes=peak)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    names = [
        line.split(": ")[1]
        for line in (info.read_text().splitlines() if info.exists() else [])
        if "model name" in line
    ]
    return f"{names[0] if names else platform.processor()}, one thread"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["peers", "teachers", "scale"])
    parser.add_argument("--features", type=Path, required=True, help="a folder to keep teachers' features in")
    noisy_data.add_paths(parser)
    parser.parse_args(namespace=noisy_data.paths).features.mkdir(parents=True, exist_ok=True)
    for part in noisy_data.paths.parts:
        with threadpool_limits(1):
            runs = pd.DataFrame(globals()[part]()).groupby(["data", "method"], sort=False)
        table = runs.mean().join(runs.sem(), rsuffix="_se").round(3).assign(seeds=runs.size())
        print(table.to_string())
        table.assign(hardware=hardware()).to_csv(Path(__file__).with_name("results") / f"audit_{part}.csv")
