"""A study that is killed, runs out of disk or finds a file cut short says so, and loses no finished work."""

import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from faults import cuts, full_disk
from test_studies import SCORES, losses, quick, stored

from curriculum_fa import read_runs
from curriculum_fa.cli import main
from curriculum_fa.experiment.runs import Protocol

RELEASED = Path(__file__).parents[1] / "stored"


def scorer(learn):
    return SCORES


class Call:
    "Six runs and two scorings, from Python."

    def __init__(self, folder, capsys):
        self.store, self.capsys = folder / "runs", capsys

    def values(self):
        return losses(quick(["static"], scores=scorer, store=self.store, resume=True))

    def failure(self, kind):
        with pytest.raises(kind) as caught:
            self.values()
        return "\n".join([str(caught.value), *caught.value.__notes__])

    def remarks(self):
        with pytest.warns(UserWarning) as notes:
            self.values()
        return str(notes[0].message)


class Command(Call):
    "The same from the command line."

    def __init__(self, folder, capsys):
        super().__init__(folder, capsys)
        height = np.random.default_rng(0).normal(size=100)
        pd.DataFrame({"height": height, "tall": height > 0}).to_csv(folder / "people.csv", index=False)
        options = "--target tall --methods static --epochs 1 --seeds 2"
        self.arguments = ["compare", str(folder / "people.csv"), *options.split(), "--out", str(folder)]

    def values(self):
        assert main(self.arguments) == 0
        return pd.read_csv(self.store.parent / "curves.csv")["valid_loss"].tolist()

    def failure(self, kind):
        assert main(self.arguments) == (130 if kind is KeyboardInterrupt else 1)
        return self.capsys.readouterr().err

    def remarks(self):
        self.values()
        return self.capsys.readouterr().err


@pytest.fixture(params=[Call, Command])
def study(request, tmp_path, capsys):
    return request.param(tmp_path, capsys)


@pytest.fixture
def work(monkeypatch):
    "A list of each fit and scoring, as it starts. A function under a fit's number is called first."

    class Work(list):
        before = {}

    done, train, score = Work(), Protocol.train, Protocol.score

    def counted(name, function):
        def call(*arguments):
            done.append(name)
            done.before.pop(done.count("train"), lambda: None)()
            return function(*arguments)

        return call

    monkeypatch.setattr(Protocol, "train", counted("train", train))
    monkeypatch.setattr(Protocol, "score", counted("score", score))
    return done


def test_ctrl_c(study, work, request):
    # A process that was started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    work.before[4] = lambda: signal.raise_signal(signal.SIGINT)
    assert f"kept in {study.store}. Repeat this to resume" in study.failure(KeyboardInterrupt)
    work.clear()
    study.values()
    assert work == ["train"] * 3 and len(read_runs(study.store)) == 6


def test_a_disk_that_is_full_stops_a_study_before_the_work(study, work):
    with full_disk(100_000):
        message = study.failure(OSError)
    assert os.strerror(errno.EFBIG) in message and str(study.store) in message and work == []


def test_a_disk_that_fills_still_takes_the_run_that_has_ended(study, work, monkeypatch):
    "From the fourth run on, the only room is that of a reserve which has been given back."
    reserves, temporary, write = [], tempfile.TemporaryFile, Path.write_text
    full = OSError(errno.ENOSPC, "No space left on device")

    def reserve_if_room(**options):
        if work.count("train") == 4:
            raise full
        reserves.append(temporary(**options))
        return reserves[-1]

    def write_if_room(path, text):
        if work.count("train") == 4 and (not held or not held[0].closed):
            raise full
        return write(path, text)

    held = []
    work.before[4] = lambda: held.extend(file for file in reserves if not file.closed)
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", reserve_if_room)
        patch.setattr(Path, "write_text", write_if_room)
        message = study.failure(OSError)
    assert "No space left on device" in message and "Repeat this to resume" in message
    assert len(read_runs(study.store)) == 4 and not list(study.store.glob(".*"))
    study.values()
    assert (work.count("train"), work.count("score")) == (6, 2)


def test_results_that_cannot_be_saved_are_shown_and_the_old_ones_kept(tmp_path, capsys, work):
    study = Command(tmp_path, capsys)
    study.values()
    before, _ = (tmp_path / "results.csv").read_text(), capsys.readouterr()
    with full_disk():
        assert main(study.arguments) == 1
    shown = capsys.readouterr()
    assert "static, random order" in shown.out and "results.csv" in shown.err
    assert (tmp_path / "results.csv").read_text() == before and work.count("train") == 6


def test_a_file_cut_short_is_named_and_made_again(study, work):
    whole = study.values()
    run, scores = next(study.store.glob("*.json")), list(study.store.glob("scores-*.npz"))
    for _ in cuts(run, 2):
        work.clear()
        assert f"{run} is cut short" in study.remarks() and work == ["train"]
    assert study.values() == whole

    for file in study.store.glob("*.json"):
        file.unlink()
    scores[0].write_bytes(scores[0].read_bytes()[:100])
    work.clear()
    assert f"{scores[0]} is cut short" in study.remarks() and work.count("score") == 1
    assert study.values() == whole


def test_a_killed_command_resumes(tmp_path, capsys, work):
    study = Command(tmp_path, capsys)
    study.arguments += ["--seeds", "10"]
    script = "import sys; from curriculum_fa.cli import main; main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", script, *study.arguments]) as process:
        while len(stored(study.store)) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    before = stored(study.store)
    assert 3 <= len(before) < 30
    assert len(study.values()) == 30
    assert before.items() <= stored(study.store).items() and work == ["train"] * (30 - len(before))


def test_a_closed_pipe_is_no_error(monkeypatch, capsys):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["reproduce"]) == 141
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "release, accuracies",  # As each release reported them
    [("0.1.0", {"auto": 0.9333, "static": 0.8933}), ("0.2.0", {"plain": 0.9333, "static": 0.8889})],
)
def test_an_earlier_releases_store_opens_whole(release, accuracies):
    runs = read_runs(store := RELEASED / release / "runs")
    assert runs["status"].value_counts().to_dict() == {
        "finished": 4,
        "diverged": 1,
        "failed": 1,
        "unranked": 1,
    }
    finished = runs[runs["status"] == "finished"].set_index("method")
    assert finished["test.accuracy"].round(4).to_dict() == accuracies | {
        "static, random order": 0.9244,
        "vanilla": 0.9333,
    }
    assert finished.loc["static", ["final.accuracy", "final.updates"]].tolist() == [0.8776978254318237, 18]
    for fingerprint, run in runs.iterrows():
        record = json.loads((store / f"{fingerprint}.json").read_text())
        fields = pd.json_normalize(record).iloc[0].drop("format").dropna()
        assert run[fields.index].tolist() == fields.tolist()
