"""Turn results/noisy_labels.csv into the tables and the figure of the guide to noisy labels.

python -m benchmarks.noisy_labels_tables
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results"
FIGURE = Path(__file__).parents[1] / "nbs/images/noisy_labels.png"
CASE = ["data", "case"]
RIVALS = {
    "stopped": "stopping early",
    "gce": "GCE",
    "elr": "ELR",
    "smoothing": "label smoothing",
    "drop": "dropping suspects",
    "cleanlab": "cleanlab",
}
LEVELS = {"clean": 0, "random05": 5, "random10": 10, "random20": 20, "random40": 40}
HEADLINES = {
    ("digits", "random40"): "Digits, 40% redrawn",
    ("dna", "random10"): "DNA table, 10% redrawn",
    ("satellite", "random20"): "Satellite table, 20% redrawn",
    ("mammals", "random38"): "ResNet-18 fine-tune, 30% wrong",
    ("masc", "random38"): "Text encoder fine-tune, 30% wrong",
    ("cifar10", "worst"): "CNN from scratch, 40% human errors",
}


def read() -> pd.DataFrame:
    "A row for each case, method and seed. A rival that ran at several lengths has its best on validation."
    runs = pd.read_csv(RESULTS / "noisy_labels.csv").sort_values("epochs", ascending=False, kind="stable")
    plain, key = runs[runs["method"] == "plain"], [*CASE, "method", "seed"]
    runs = pd.concat([runs[runs["method"] != "plain"], plain.assign(method="stopped")])
    best = runs.sort_values("valid", ascending=False, kind="stable").drop_duplicates(key)
    return pd.concat([plain.drop_duplicates(key), best]).set_index(key).sort_index()


def mean(values: pd.Series, places: int = 1, sign: str = "") -> str:
    return f"{values.mean():{sign}.{places}f} ± {values.sem():.{places}f}"


def best_rival(case: pd.DataFrame) -> str:
    "Chosen on the test set, which favours the rivals."
    means = case["accuracy"].groupby("method").mean()
    return means[means.index.isin(RIVALS)].idxmax()


def gain(case: pd.DataFrame) -> dict:
    accuracy, rival, auto = case["accuracy"], best_rival(case), case.loc["auto"]
    return {
        "Plain": mean(accuracy["plain"]),
        "Best rival": mean(accuracy[rival]),
        "Which": RIVALS[rival],
        "Auto": mean(accuracy["auto"]),
        "Perfect filter": mean(accuracy["filter"]),
        "Auto less rival": mean(accuracy["auto"] - accuracy[rival], sign="+"),
        "Log-loss, × plain": mean(auto["log_loss"] / case["log_loss"]["plain"], 2),
        "Balanced, less plain": mean(auto["balanced"] - case["balanced"]["plain"], sign="+"),
        "Seeds": len(auto),
    }


def harm(case: pd.DataFrame) -> dict:
    plain, auto = case.loc["plain"], case.loc["auto"]
    subgroup = auto["subgroup"] - plain["subgroup"]
    return {
        "Plain": mean(plain["accuracy"]),
        "Change": mean(auto["accuracy"] - plain["accuracy"], sign="+"),
        "Log-loss, × plain": mean(auto["log_loss"] / plain["log_loss"], 2),
        "Subgroup's change": mean(subgroup, sign="+") if subgroup.notna().any() else "",
        "Runs that claim noise": f"{(auto['low'] > 0).sum()} of {len(auto)}",
    }


def rate(case: pd.DataFrame) -> dict:
    auto = case.loc["auto"]
    return {
        "Wrong": f"{auto['wrong'].mean():.3f}",
        "noise_rate": mean(auto["rate"], 3),
        "noise_interval": f"{auto['low'].mean():.2f} to {auto['high'].mean():.2f}",
        "Holds the truth": f"{auto['wrong'].between(auto['low'], auto['high']).sum()} of {len(auto)}",
        "Average precision": mean(auto["precision"], 2),
    }


def summary(runs: pd.DataFrame, noisy: dict) -> pd.Series:
    "The figures that the guide quotes."
    means = pd.DataFrame({key: case["accuracy"].groupby("method").mean() for key, case in noisy.items()}).T
    rival, auto = means[list(RIVALS)].max(axis=1), runs.xs("auto", level="method")
    lead, tables = means["auto"] - rival, means["auto-sampling"].notna()
    cost = (auto["seconds"] / runs.xs("plain", level="method")["seconds"]).dropna()
    ties = (auto["log_loss"] - runs.xs("shuffle", level="method")["log_loss"]).dropna()
    student = cost.index.get_level_values("data").map(
        {"cifar10": "CNN", "fashion_mnist": "CNN", "mammals": "ResNet-18", "masc": "text encoder"}
    )
    figures = {
        "Cases with wrong labels": len(means),
        "Ahead of the best rival by over a point": (lead > 1).sum(),
        "Behind it by over a point": (lead < -1).sum(),
        **{
            f"Points short of a perfect filter: {name}": mean(means["filter"] - values)
            for name, values in {"plain": means["plain"], "best rival": rival, "Auto": means["auto"]}.items()
        },
        "Points lost by relabel=False, with MLPs": mean((means["auto"] - means["auto-sampling"])[tables]),
        "Clean runs that equal a plain shuffle's": f"{(ties == 0).sum()} of {len(ties)}",
        "Runs whose interval holds the truth": (
            f"{auto['wrong'].between(auto['low'], auto['high']).sum()} of {len(auto)}"
        ),
        **{f"Time, × plain: {name}": mean(each, 2) for name, each in cost.groupby(student.fillna("MLP"))},
        **{
            f"With ResNet-18's scores: {' '.join(key)}": mean(case["accuracy"]["auto-scored"])
            for key, case in noisy.items()
            if "auto-scored" in case.index
        },
    }
    return pd.Series(figures, name="Value").rename_axis("Figure")


def draw(cases: dict) -> None:
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
    for ax, name in zip(axes, ("digits", "dna", "satellite"), strict=True):
        for label, style in {
            "Perfect filter": {"color": "0.6", "linestyle": ":"},
            "AutoCurriculum": {"color": "tab:blue", "marker": "o", "linewidth": 2.5},
            "Best of six rivals": {"color": "tab:orange", "marker": "s"},
            "Plain training": {"color": "0.2", "marker": "."},
        }.items():
            points = []
            for level, share in LEVELS.items():
                case = cases[name, level]
                methods = {"Perfect": "filter", "AutoCurriculum": "auto", "Best": best_rival(case)}
                method = methods.get(label.split()[0], "plain")
                if share or method in ("plain", "auto"):
                    points.append((share, case["accuracy"][method].mean(), case["accuracy"][method].sem()))
            ax.errorbar(*np.array(points).T, label=label, markersize=4, **style)
        ax.set(title={"dna": "DNA"}.get(name, name.title()), xlabel="Labels redrawn, %")
        ax.set(xticks=list(LEVELS.values()), ylim=(70, 100))
    axes[0].set_ylabel("Test accuracy, %")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(FIGURE, dpi=100)


def main() -> None:
    runs = read()
    cases = {key: case.droplevel(CASE) for key, case in runs.groupby(CASE)}
    noisy = {key: case for key, case in cases.items() if key[1] != "clean"}
    clean = {key: case for key, case in cases.items() if key[1] == "clean"}
    tables = {
        name: pd.DataFrame({key: row(case) for key, case in chosen.items()}).T.rename_axis(CASE)
        for name, row, chosen in (("gain", gain, noisy), ("harm", harm, clean), ("rate", rate, noisy))
    }
    headlines = tables["gain"].loc[list(HEADLINES)].iloc[:, :5]
    tables["headlines"] = headlines.set_axis(pd.Index(HEADLINES.values(), name="Case"))
    for name, table in (tables | {"summary": summary(runs, noisy)}).items():
        table.to_csv(RESULTS / f"noisy_labels_{name}.csv")
    draw(cases)


if __name__ == "__main__":
    main()
