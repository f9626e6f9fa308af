"""The command line, as a user meets it."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from curriculum_fa.cli import main


@pytest.fixture
def photos(tmp_path):
    "Red and blue images of mixed sizes, with one blue among the red."
    rng = np.random.default_rng(0)
    for name, channel in ("rouge é", 0), ("=blue $_$", 2):
        (tmp_path / "my photos" / name).mkdir(parents=True)
        for number in range(25):
            pixels = rng.integers(0, 60, (8 + number % 3, 10, 3), dtype=np.uint8)
            pixels[..., 2 if number == 7 else channel] += 150
            Image.fromarray(pixels).save(tmp_path / "my photos" / name / f"{number}.PNG")
    (tmp_path / "my photos" / "notes.txt").write_text("stray")
    return tmp_path / "my photos"


@pytest.fixture
def table(tmp_path):
    "The class is the sign of a column, apart from spreadsheet row 12."
    height = np.random.default_rng(0).uniform(-2, 2, 100)
    height[10] = 1.0
    kind = np.where((height > 0) != (np.arange(100) == 10), "tall", "short")
    frame = pd.DataFrame({"height": height, "town": ["Ely", "Hay"] * 50, "kind": kind})
    frame.to_csv(tmp_path / "people.csv", sep=";", decimal=",", index=False)
    return tmp_path / "people.csv"


def run(out, *arguments):
    return main([*map(str, arguments), "--out", str(out)])


def test_help_loads_no_numerical_library():
    script = "from curriculum_fa.cli import main; main(['compare', '--help'])"
    shown = subprocess.run([sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True)
    assert shown.returncode == 0 and "--methods" in shown.stdout
    assert "torch" not in shown.stderr and "numpy" not in shown.stderr


@pytest.mark.parametrize(("options", "unused"), [([], "torch"), (["--drop", "town"], "skrub")])
def test_scoring_a_table_loads_no_more_than_it_needs(table, tmp_path, options, unused):
    code = f"import sys; from curriculum_fa.cli import main; sys.exit(main() or {unused!r} in sys.modules)"
    words = ["score", table, "--target", "kind", "--out", tmp_path / "out", *options]
    subprocess.run([sys.executable, "-c", code, *words], check=True)


def test_score_finds_the_misplaced_image_and_the_mislabelled_row(photos, table, tmp_path):
    def hardest(*arguments):
        assert run(tmp_path / "out", "score", *arguments) == 0
        return pd.read_csv(tmp_path / "out" / "scores.csv").nlargest(1, "difficulty")["item"].item()

    assert hardest(photos) == str(photos / "rouge é" / "7.PNG")
    assert hardest(table, "--target", "kind") == 12


def test_compare_writes_its_results_and_resumes(photos, tmp_path):
    out = tmp_path / "out"
    command = ["compare", photos, "--methods", "vanilla", "static", "--epochs", 4, "--seeds", 2]
    assert run(out, *command) == 0
    results = pd.read_csv(out / "results.csv", index_col="method")
    assert results["mean"]["vanilla"] >= 0.8 and results["verdict"]["static, random order"] == "control"
    assert Image.open(out / "results.png").width == 900
    first = (out / "runs.csv").read_text()
    assert run(out, *command) == 0
    assert (out / "runs.csv").read_text() == first  # Even the seconds.


def test_compare_prints_80_columns_and_reports_suspects_by_their_rows(tmp_path, capsys):
    height, flipped = np.tile([-2, 2], 150) + np.linspace(0, 1, 300), np.arange(300) % 5 == 0
    pd.DataFrame({"height": height, "tall": (height > 0) ^ flipped}).to_csv(tmp_path / "a.csv", index=False)
    options = "--target tall --methods auto --epochs 2 --seeds 2 --metric balanced_accuracy"
    assert run(tmp_path / "out", "compare", tmp_path / "a.csv", *options.split()) == 0
    assert all(len(line) <= 80 for line in capsys.readouterr().out.splitlines() if str(tmp_path) not in line)
    section = (tmp_path / "out/report.html").read_text().split("Suspect labels")[1].split("</section>")[0]
    rows = np.array(re.findall(r"<tr><td>(\d+)</td>", section), dtype=int)
    assert len(rows) == 12 and flipped[rows - 2].all()


def test_tune_records_its_trials(table, tmp_path):
    options = "--target kind --folds 1 --epochs 1 --seeds 1 --no-controls --metric balanced_accuracy"
    assert run(tmp_path / "out", "tune", table, *options.split()) == 0
    assert pd.read_csv(tmp_path / "out" / "trials.csv")["method"].value_counts().tolist() == [8, 8]


def test_the_demo_learns_the_digits(tmp_path):
    assert run(tmp_path, "demo", "--seeds", 1) == 0
    means = pd.read_csv(tmp_path / "results.csv", index_col="method")["mean"]
    assert means["auto"] > 0.9 > means["vanilla"] and means["static"] > means["static, random order"] + 0.05


def test_reproduce_lists_and_runs_the_experiments(tmp_path, capsys):
    assert main(["reproduce"]) == 0 and "small-mammals" in capsys.readouterr().out
    assert run(tmp_path, "reproduce", "schedules") == 0 and (tmp_path / "results.csv").exists()
    assert run(tmp_path, "reproduce", "schedule") == 1 and "small-mammals" in capsys.readouterr().err


def test_copies_of_test_images_are_not_trained_on(photos, tmp_path, capsys):
    shutil.copytree(photos, tmp_path / "split" / "training_set")
    shutil.copytree(photos, tmp_path / "split" / "test_set", ignore=shutil.ignore_patterns("??.PNG"))
    options = "--methods vanilla --epochs 1 --seeds 1"
    assert run(tmp_path / "out", "compare", tmp_path / "split", *options.split()) == 0
    assert "27 train, 3 valid, 20 test; 2 classes" in capsys.readouterr().out


def test_a_table_keeps_its_own_split(table, tmp_path, capsys):
    rows = pd.read_csv(table, sep=";", decimal=",")
    rows.assign(split=np.repeat(["train", "val", "test"], [60, 15, 25])).to_csv(table, index=False)
    assert run(tmp_path / "out", "compare", table, "--target", "kind", "--epochs", 1, "--seeds", 1) == 0
    assert "60 train, 15 valid, 25 test; 2 classes; inputs of 2;" in capsys.readouterr().out


def test_near_copies_are_no_help_with_random_labels(tmp_path):
    "Each picture is there at three sizes. Learnt by heart, a held-out one would be right every time."
    rng = np.random.default_rng(0)
    for number in range(150):
        image = Image.fromarray(rng.integers(0, 256, (4, 4, 3), dtype=np.uint8))
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        for size in 32, 48, 64:
            image.resize((size, size)).save(folder / f"{number}-{size}.jpg")
    options = "--methods vanilla --model mlp --size 8 --seeds 1 --no-controls"
    assert run(tmp_path / "out", "compare", tmp_path / "photos", *options.split()) == 0
    assert pd.read_csv(tmp_path / "out/results.csv")["mean"].item() < 0.75
    assert run(tmp_path / "out", "score", tmp_path / "photos", "--size", 8) == 0
    assert pd.read_csv(tmp_path / "out/scores.csv")["confidence"].mean() < 0.6


def test_options_that_would_do_nothing_are_refused(photos, table, tmp_path, capsys):
    for *arguments, option, value in [
        ("digits", "--size", 4),
        ("digits", "--target", "kind"),
        ("digits", "--path", photos),
        (photos, "--target", "kind"),
        (photos, "--path", photos),
        (table, "--target", "kind", "--size", 4),
        (photos, "--methods", "auto", "selective", "--teacher", "resnet18"),
    ]:
        assert run(tmp_path / "out", "compare", *arguments, option, value) == 1
        assert f"error: {option} " in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "digits", "--epochs", "10", "--seconds", "5"])


def test_the_data_is_never_overwritten(table, tmp_path):
    before = table.read_text()
    data = table.rename(tmp_path / "scores.csv")
    assert run(tmp_path, "score", data, "--target", "kind") == 1 and data.read_text() == before


def test_mistakes_give_one_clear_message(photos, table, tmp_path, capsys):
    def message(*arguments, out=tmp_path / "out"):
        assert run(out, *arguments) == 1
        return capsys.readouterr().err

    assert "does not exist" in message("compare", tmp_path / "absent")
    assert "digits" in message("compare", "digit")
    assert "--target" in message("score", table)
    assert "'resnet18'" in message("score", photos, "--teacher", "resnett18")
    assert "colour" in message("score", table, "--target", "colour")
    assert "must hold classes" in message("score", table, "--target", "height")
    assert "takes images" in message(
        "compare", table, "--target", "kind", "--model", "vgg", "--methods", "static"
    )
    assert "inside the data" in message("score", photos, out=photos / "results")
    assert "not finite" in message("compare", photos, "--methods", "vanilla", "--lr", 1e30, "--seeds", 1)
    (photos / "rouge é" / "empty.jpg").touch()
    assert "empty.jpg" in message("score", photos)
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "digits", "--epochs", "0"])
