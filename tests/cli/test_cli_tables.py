"""Tables as people have them, on the command line."""

import numpy as np
import pandas as pd
import pytest

from curriculum_fa.cli import main

QUICK = "--methods vanilla --epochs 1 --seeds 1 --no-controls"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, capsys):
    "Save a table, run a command on it, and return all that was printed."

    def run(table, words, status=0, **how):
        table.to_csv(tmp_path / "table.csv", **{"index": False} | how)
        command, *options = words.split()
        assert (
            main([command, str(tmp_path / "table.csv"), *options, "--out", str(tmp_path / "out")]) == status
        )
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def scores(tmp_path):
    return lambda: pd.read_csv(tmp_path / "out" / "scores.csv", index_col="item")


def test_a_table_without_a_header(run, scores, rng):
    table = pd.DataFrame({"a": rng.integers(0, 9, 80), "b": rng.normal(size=80).round(3)})
    table["kind"] = (table["b"] > 0).astype(int)
    for target in 1, 3, 77:
        assert "--no-header" in run(table, f"score --target {target}", status=1, header=False)
    run(table, "score --target 3 --no-header", header=False)
    assert scores()["label"].to_dict() == dict(enumerate(table["kind"], 1))
    assert scores()["confidence"].mean() > 0.8


def test_row_names_as_r_writes_them_do_not_tell_the_class(run, scores, rng):
    names = np.sort(rng.choice(5000, 200, replace=False)).astype(str)
    table = pd.DataFrame({"noise": rng.normal(size=200), "kind": np.arange(200) // 100}, names)
    run(table, "score --target kind", index=True, index_label=False, quoting=2)
    assert scores()["label"].tolist() == table["kind"].tolist() and scores()["confidence"].mean() < 0.6


def test_trips_differ_by_their_times_and_some_have_no_class(run, scores, rng):
    pickup = pd.Timestamp("2019-03-01") + pd.to_timedelta(rng.choice(30 * 86400, 300, replace=False), "s")
    table = pd.DataFrame(
        {"pickup": pickup, "dropoff": pickup + pd.Timedelta("9min"), "fare": rng.random(300)}
    )
    table["rate"] = np.where(np.arange(300) < 10, "", np.where(pickup.hour < 12, "early", "late"))
    assert "Left out 10 rows with no class" in run(table, "score --target rate")
    assert scores().index.tolist() == list(range(12, 302)) and scores()["confidence"].mean() > 0.8
    printed = run(pd.concat([table, table.tail(4)]), f"compare --target rate {QUICK}")
    assert "Left out 4 copies" in printed and "232 train, 58 valid" in printed


def test_the_target_under_another_name_and_a_rare_category(run, scores, rng):
    table = pd.DataFrame({"survived": rng.integers(0, 2, 600), "age": rng.normal(size=600)})
    table["alive"] = np.where(table["survived"], "yes", "no")
    table["deck"] = np.where(np.arange(600) < 4, "G", rng.choice(list("ABC"), 600))
    assert "one column alone: alive." in run(table, "score --target survived")
    assert scores()["confidence"].head(4).min() > 0.99
    assert "alive" not in run(table, "score --target survived --drop alive")
    assert scores()["confidence"].mean() < 0.6


def test_free_text_is_scored(run, scores, rng):
    words = {"good": ["lovely", "superb", "charming"], "bad": ["dreadful", "boring", "awful"]}
    filler, kinds = ["the", "film", "plot", "was", "quite", "cast", "very", "and"], ["good", "bad"] * 100
    said = [" ".join([*rng.choice(filler, 6), *rng.choice(words[kind], 2)]) for kind in kinds]
    run(pd.DataFrame({"kind": ["bad", *kinds[1:]], "said": said}), "score --target kind")
    assert scores()["difficulty"].idxmax() == 2 and scores()["confidence"].mean() > 0.9


def test_a_sorted_first_column_is_a_feature(run, scores, rng):
    income = np.sort(rng.choice(90_000, 200, replace=False))
    table = pd.DataFrame({"income": income, "noise": rng.normal(size=200), "rich": income > 40_000})
    run(table, "score --target rich")
    assert scores()["confidence"].mean() > 0.9


def test_time_holds_out_the_latest_rows(run, tmp_path, rng):
    "The rule turns round in the last fifth, so a model of the past is wrong about it."
    day, x = rng.permutation(300), rng.choice([-1, 1], 300) * rng.uniform(1, 2, 300)
    table = pd.DataFrame({"day": day, "x": x, "kind": (x > 0) != (day >= 240)})
    assert "240 train, 60 valid" in run(table, f"compare --target kind --time day {QUICK}")
    assert pd.read_csv(tmp_path / "out/results.csv")["mean"].item() < 0.1
    table["split"] = np.where(day < 200, "train", "valid")
    assert "--time does not apply" in run(table, "compare --target kind --time day", status=1)


def test_a_group_is_no_help_with_random_labels(run, scores, tmp_path, rng, monkeypatch):
    "Each animal is measured five times. Learnt by heart, its class would be right every time."
    animal = np.arange(400) // 5
    table = pd.DataFrame(rng.normal(size=(80, 6))[animal] + rng.normal(0, 0.05, (400, 6))).add_prefix("x")
    table = table.assign(animal=[f"R{number}" for number in animal], kind=rng.integers(0, 2, 80)[animal])
    assert "one column alone: animal." in run(table, "score --target kind")
    assert scores()["confidence"].mean() > 0.9
    run(table, "score --target kind --group animal")
    assert scores()["confidence"].mean() < 0.6

    monkeypatch.setattr("curriculum_fa.cli.commands._scored", made := {})
    run(table, "tune --target kind --group animal --folds 1 --epochs 1 --seeds 1 --no-controls")
    assert sorted(map(len, made.values())) == [255, 320]
    assert all(each.confidence.mean() < 0.65 for each in made.values())
