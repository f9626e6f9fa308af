"""What `compare` says besides its verdicts, and the page that it writes."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.callback.core import Callback
from fastai.learner import Learner
from fastai.metrics import RocAucBinary, accuracy
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import log_loss, recall_score
from test_studies import X, Y, make_learner, quick, with_metrics

from curriculum_fa import Comparison, Method, Scores, StaticNormal, array_loaders, transfer_scores

HOSTILE = ['<img src="x" onerror="document.title=1">', "$x^$ & </td>é"]
IDLE = partial(make_learner, lr=1e-9)


def words(result):
    return " ".join(repr(result).split())


@pytest.mark.parametrize("rows", [slice(120, None), slice(0, 30)], ids=["validation", "test"])
def test_log_loss_and_recall_are_those_of_the_trained_model(rows):
    learners = []

    def fit(learn, epochs, cbs):
        learn.fit(epochs, cbs=cbs)
        learners.append(learn)

    def loader(learn):
        return learn.dls.test_dl(list(zip(X[rows], Y[rows], strict=True)), with_labels=True)

    result = quick(["gce"], seeds=1, fit=fit, test=None if rows.start else loader)
    for name, learn in zip(["vanilla", "gce"], learners, strict=True):
        p = learn.get_preds(dl=loader(learn))[0].numpy()
        assert result.table()["log_loss"][name] == pytest.approx(log_loss(Y[rows], p), abs=1e-5)
        recalls = result.by_class().set_index("method")["recall"][name]
        assert recalls.tolist() == pytest.approx(recall_score(Y[rows], p.argmax(1), average=None))


def test_a_regression_has_a_report_without_classes(tmp_path):
    def make():
        loss = torch.nn.functional.mse_loss
        learn = Learner(make_learner().dls, torch.nn.Linear(4, 1), loss)
        return learn.add_cb(AsQuantities())

    class AsQuantities(Callback):
        def before_batch(self):
            self.learn.xb = (self.x.as_subclass(torch.Tensor),)
            self.learn.yb = (self.y.as_subclass(torch.Tensor).float()[:, None],)

    result = quick({"fast": Method("vanilla", lr=0.1)}, make)
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "fast" in result.finding() and result.by_class().empty
    assert "og-loss" not in page and "by class" not in page and "Settings" in page


def test_a_probe_that_beats_every_run_opens_the_result():
    result = quick([], IDLE, probe=torch.nn.Flatten())
    assert result.probe["values"]["accuracy"] > 0.9 and "beats every run: accuracy" in result.finding()
    blind = quick([], probe=torch.nn.Threshold(100, 0))  # Every feature is 0
    assert "beats every run" not in words(blind) and "A linear probe" in words(blind)
    ranked = quick([], with_metrics(RocAucBinary()), lr=1e-9, probe=torch.nn.Flatten())
    assert "beats every run: accuracy" in ranked.finding()
    with pytest.raises(ValueError, match="timm has no model"):
        quick([], probe="resnett18")


def images_learner(wrong=False, lr=0.02):
    "Dark and bright images. With `wrong`, every fifth training label is flipped."
    y = np.arange(400) % 2
    x = np.random.default_rng(0).integers(0, 100, (400, 4, 4, 3)) + 150 * y[:, None, None, None]
    given = y ^ (wrong & (np.arange(400) % 5 == 0))
    dls = array_loaders(x[:300], given[:300], x[300:], y[300:], HOSTILE, bs=50)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 2))
    torch.nn.init.zeros_(model[1].weight)  # Random weights may tell these classes apart by luck.
    return Learner(dls, model, metrics=accuracy, lr=lr)


def test_the_probe_follows_the_teacher_of_the_scores(tmp_path, monkeypatch):
    def offline(*arguments):
        raise OSError("no network")

    def scorer(learn):
        return transfer_scores(learn.dls, "resnet18", size=2)

    def probed(methods, **options):
        return quick(methods, partial(images_learner, lr=1e-9), epochs=1, seeds=1, controls=False, **options)

    monkeypatch.setattr("curriculum_fa.scoring.teachers._download", lambda *_: torch.nn.Flatten())
    scorer(images_learner()).save(tmp_path / "scores.npz")
    scores, stored = Scores.load(tmp_path / "scores.npz"), dict(scores=scorer, store=tmp_path, resume=True)
    assert scores.teacher == ("resnet18", 2)
    results = [probed([StaticNormal(scores)]), probed(["static"], scores=scores)]
    results += [probed(["static"], **stored), probed(["static"], **stored)]
    assert results[-1].reused == 2
    for result in results:
        assert "features of resnet18 beats every run: accuracy 1.0000" in result.finding()
    assert probed([], scores=scores).probe is probed(["static"], scores=scores, probe=False).probe is None

    monkeypatch.setattr("curriculum_fa.scoring.teachers._download", offline)
    assert "The linear probe failed: OSError: no network" in words(probed(["static"], scores=scores))


def test_the_runs_of_an_earlier_release_make_a_report(tmp_path):
    files = (Path(__file__).parents[1] / "stored/0.2.0/runs").glob("*.json")
    records = [json.loads(file.read_text()) for file in files]
    records = [record for record in records if record["status"] != "unranked"]
    Comparison(records, "vanilla", "accuracy", True).report(tmp_path / "report.html")
    assert "0.8889" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def noisy():
    return quick({HOSTILE[0]: "auto"}, partial(images_learner, wrong=True))


def test_the_suspects_are_the_flipped_images(noisy):
    suspects = noisy.suspects
    assert len(suspects) == 12 and not (suspects.index % 5).any()
    for position, row in suspects.iterrows():
        assert (row["label"], row["likelier_label"]) == (HOSTILE[1 - position % 2], HOSTILE[position % 2])
        assert (np.mean(row["image"]) > 125) == position % 2


def test_a_tables_suspects_show_their_rows(tmp_path):
    from fastai.tabular.all import CategoryBlock, Normalize, TabularDataLoaders, tabular_learner

    numbers = np.arange(400)
    table = pd.DataFrame({"height": numbers % 2 * 1000.0 + numbers, "tall": numbers % 2 ^ (numbers % 5 == 0)})
    options = dict(cont_names=["height"], y_names="tall", y_block=CategoryBlock, valid_idx=range(50))
    dls = TabularDataLoaders.from_df(table.set_axis(numbers + 7000), procs=[Normalize], **options)
    result = quick(["auto"], partial(tabular_learner, dls, layers=[]), seeds=1, epochs=1)
    result.report(tmp_path / "report.html")
    for row in result.suspects.itertuples():
        assert row.item % 5 == 0 and f"<td>{row.content}</td>" in (tmp_path / "report.html").read_text()
        assert float(row.content) == pytest.approx(table["height"][row.item - 7000], abs=0.01)


@pytest.mark.browser
def test_the_report_in_chromium(noisy, tmp_path):
    noisy.report(file := tmp_path / "report.html")
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri())
        expect(page.locator("main > p").first).to_have_text(noisy.finding())
        headings = ["Result", "Effects by class", "Suspect labels", "Log-loss and cost", "Settings"]
        expect(page.locator("h2")).to_have_text(headings)
        for name in HOSTILE:
            expect(page.locator("section").nth(1).locator("td:first-child", has_text=name)).to_have_count(1)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 13
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()] and not errors
