"""Summarise results/noisy_labels.csv as the tables of the guide to noisy labels.

python -m benchmarks.noisy_labels_tables
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.speed.table import RESULTS, save, slow_down
from curriculum_fa.experiment.statistics import p_value

AUTO = {"auto": "alone", "auto+scores": "with scores"}
RIVALS = {"vanilla": "vanilla", "selective": "SelectiveBackprop", "infobatch": "InfoBatch"}


def show(values: pd.Series, style: str = ".1f", missing: str = "not run") -> str:
    "The mean and its standard error."
    if not len(values := values.dropna()):
        return missing
    return f"{values.mean():{style}}" + (f" ± {values.sem():{style.lstrip('+')}}" if len(values) > 1 else "")


def share(method: pd.Series, low: pd.Series, high: pd.Series) -> str:
    "How far `method` gets from `low` to `high`, with the delta method's standard error."
    gain, room = pd.concat([method - low, high - low], axis=1).dropna().T.to_numpy()
    ratio = gain.mean() / room.mean()
    error = 100 * pd.Series(gain - ratio * room).sem() / abs(room.mean())
    return f"{ratio:.0%}" + f" ± {error:.0f}" * (len(gain) > 1)


def by_seed(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    "A row for each seed and a column for each method, at full length."
    full = runs[runs["epochs"] == runs.query("method == 'auto'")["epochs"].max()]
    return full.pivot(index="seed", columns="method", values=column)


def rows(everything: pd.DataFrame) -> Iterator[tuple[str, dict]]:
    "The name of a table, and one of its rows."
    for (data, case), runs in everything.groupby(["data", "case"]):
        accuracy, balanced, rate, precision, seconds = (
            by_seed(runs, name) for name in ("accuracy", "balanced", "noise_rate", "precision", "seconds")
        )
        vanilla = accuracy["vanilla"]
        head = {"data": data, "case": case, "seeds": vanilla.count()}
        for method, scores in AUTO.items():
            start = head | {"seeds": accuracy[method].count(), "auto": scores, "vanilla": show(vanilla)}
            if "filter" in accuracy:
                unspoilt = "uneven" if case.startswith("uneven") else "clean"
                clean = by_seed(
                    everything[(everything["data"] == data) & (everything["case"] == unspoilt)], "accuracy"
                )["vanilla"]
                informed = accuracy.get("informed")
                yield (
                    "gain",
                    start
                    | {
                        "AutoCurriculum": show(accuracy[method]),
                        "perfect filter": show(accuracy["filter"]),
                        "of the ceiling": share(accuracy[method], vanilla, accuracy["filter"]),
                        "informed judge": "not run"
                        if informed is None
                        else share(informed, vanilla, accuracy["filter"]),
                        "of the gap to clean": share(accuracy[method], vanilla, clean),
                    },
                )
            else:
                changes = [(table[method] - table["vanilla"]).dropna() for table in (accuracy, balanced)]
                losses = [p_value(change) for change in changes if change.mean() < 0]
                verdict = "one seed" if len(changes[0]) < 2 else f"{min(losses):.2f}" if losses else "no loss"
                yield (
                    "harm",
                    start
                    | {
                        "change": show(changes[0], "+.1f"),
                        "change, balanced": show(changes[1], "+.1f"),
                        "least p of a loss": verdict,
                    },
                )
        if not case.startswith(("shuffle", "gaussian")):
            found = {}
            for method, scores in AUTO.items():
                unknown = accuracy[method].count() - rate[method].count()
                found[scores] = show(rate[method], ".3f") + f" ({unknown} NaN)" * bool(unknown)
            yield "rate", head | {"really wrong": f"{runs['bad'].mean():.3f}"} | found
        if "cleanlab" in precision:
            shared = precision.dropna(subset="cleanlab")
            names = AUTO | {"cleanlab": "cleanlab, five fits"}
            yield (
                "suspects",
                head
                | {"seeds": len(shared)}
                | {name: show(shared[method], ".3f") for method, name in names.items()},
            )
        if case in ("clean", "random40", "worst"):
            ratio = seconds["auto"] / seconds["vanilla"]
            yield "cost", head | {"vanilla, seconds": show(seconds["vanilla"]), "ratio": show(ratio, ".2f")}
        for method in [method for method in accuracy if method.startswith("static")]:
            lead = (accuracy["auto+scores"] - accuracy[method]).dropna()
            name = "StaticNormal(mu={}, sigma={})".format(*method.split()[1:])
            yield (
                "bells",
                {
                    "bell": name,
                    "seeds": len(lead),
                    "accuracy": show(accuracy[method]),
                    "lead of AutoCurriculum": show(lead, "+.1f"),
                },
            )
        if runs["epochs"].nunique() > 1:
            yield from race(str(data), runs.dropna(subset="accuracy"))


def race(data: str, fits: pd.DataFrame) -> Iterator[tuple[str, dict]]:
    "How soon each method reaches the best accuracy that vanilla has at any budget."
    accuracy, seconds = (
        fits.pivot(index="seed", columns=["method", "epochs"], values=name).sort_index(axis=1)
        for name in ("accuracy", "seconds")
    )
    best = accuracy["vanilla"].mean().idxmax()
    goal = accuracy["vanilla", best]
    head = {"data": data, "seeds": len(goal), "vanilla's best": show(goal), "at epochs": best}
    half = {
        name: show(accuracy.get((method, best // 2), np.nan) - goal, "+.1f")
        for method, name in (AUTO | {"filter": "perfect filter"}).items()
    }
    yield "budget", head | half

    times = {}
    for method in RIVALS | AUTO:
        enough = accuracy[method].mean() >= goal.mean()
        times[method] = seconds[method, enough.idxmax()] if enough.any() else goal * np.nan
    rival = min(RIVALS, key=lambda method: np.nan_to_num(times[method].mean(), nan=np.inf))
    scoring, saved = fits["scoring"].dropna(), 1 - times["auto+scores"].mean() / times[rival].mean()
    yield (
        "race",
        {"data": data}
        | {name: show(times[method], ".2f", "never") for method, name in (RIVALS | AUTO).items()}
        | {
            "scoring": f"{scoring.mean():.2f}",
            "pays from": f"{scoring.mean() / saved:.2f}" if saved > 0 else "never",
        },
    )
    job = "Time to vanilla's best accuracy, 40% random labels"
    yield (
        "speed",
        slow_down(job, "AutoCurriculum()", data, RIVALS[rival], times["auto"], times[rival], most=0.5),
    )


if __name__ == "__main__":
    tables: dict[str, list[dict]] = {}
    for name, row in rows(pd.read_csv(RESULTS / "noisy_labels.csv")):
        tables.setdefault(name, []).append(row)
    save("race", tables.pop("speed"))
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(RESULTS / f"noisy_labels_{name}.csv", index=False)
