"""`compare` and `tune` as a whole: fairness, the store, failures, workers and the search."""

import gc
import itertools
import json
import subprocess
import sys
import time
import weakref
from functools import partial
from unittest.mock import patch

import joblib
import numpy as np
import pytest
import torch
from fastai.callback.core import Callback
from fastai.callback.tracker import SaveModelCallback
from fastai.data.core import DataLoaders, Datasets
from fastai.data.transforms import RandomSplitter
from fastai.learner import Learner
from fastai.metrics import F1Score, Recall, accuracy, error_rate
from torch.utils.data import DataLoader, Subset, TensorDataset

from curriculum_fa import (
    AllToSpecific,
    DataSorting,
    Method,
    Scores,
    SelectiveBackprop,
    SelfPaced,
    StaticNormal,
    Vanilla,
    array_loaders,
    compare,
    feature_scores,
    read_runs,
    tune,
)

X = np.random.default_rng(0).normal(size=(160, 4))
Y = (X[:, 0] > 0).astype(int)
SCORES = Scores(X[:120, 1])
QUICK = dict(epochs=2, seeds=2, shorter=(), store=None, progress=False)


def make_learner(x=X, y=Y, lr=0.05):
    dls = array_loaders(x[:120], y[:120], x[120:], y[120:], bs=20)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 2))
    return Learner(dls, model, metrics=accuracy, lr=lr)


def quick(methods, make=make_learner, **options):
    return compare(make, methods, **QUICK | options)


def losses(result):
    return {key: run["valid_loss"].tolist() for key, run in result.curves().groupby(["method", "seed"])}


def stored(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("[!.]*.json")}


def test_a_run_equals_a_plain_fit_with_its_seed():
    result = quick([StaticNormal(SCORES)], seeds=[7])
    torch.manual_seed(7)
    learn = make_learner()
    torch.manual_seed(7)
    with learn.no_bar(), learn.no_logging():
        learn.fit_one_cycle(2, cbs=StaticNormal(SCORES, seed=7))
    assert losses(result)["StaticNormal", 7] == pytest.approx([row[1] for row in learn.recorder.values])


def test_methods_share_weights_and_seeds_and_the_callers_random_state_is_kept():
    state = torch.get_rng_state()
    runs = losses(quick({"draws first": lambda learn: (torch.rand(5), Vanilla())[1]}))
    assert set(runs) == {(name, seed) for name in ("vanilla", "draws first") for seed in (0, 1)}
    assert runs["vanilla", 0] == runs["draws first", 0] != runs["vanilla", 1] == runs["draws first", 1]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("budget", ["updates", "passes", "epochs"])
def test_a_method_that_skips_examples_gets_the_same_budget(budget):
    table = quick([SelectiveBackprop(beta=1)], budget=budget, epochs=4).table()
    plain, selective = table.loc["vanilla"], table.loc["SelectiveBackprop"]
    assert (plain["updates"], plain["passes"]) == (24, 4 * 120 * 3)
    if budget == "epochs":
        assert selective["updates"] < 18
    else:
        assert plain[budget] <= selective[budget] < plain[budget] + {"updates": 1, "passes": 120}[budget]


def test_the_methods_for_wrong_labels_run_by_name():
    kinds = {"gce": "GCE", "elr": "ELR", "smoothing": "LabelSmoothing", "drop": "DropSuspects"}
    noisy = np.where(np.arange(160) % 5, Y, 1 - Y)
    scores = feature_scores(X[:120], noisy[:120])
    result = quick(list(kinds), partial(make_learner, y=noisy), scores=scores, seeds=1)
    assert result.table()["updates"].to_dict() == dict.fromkeys(["vanilla", *kinds], 12)
    for record in result.records[1:]:
        assert record["settings"]["callbacks"][0].startswith(kinds[record["method"]])
    assert len(set(map(tuple, losses(result).values()))) == 5


def test_both_fits_of_fine_tune_are_counted():
    assert quick([], fit="fine_tune").table()["updates"]["vanilla"] == 18


def test_both_fits_of_fine_tune_share_a_budget_of_seconds():
    with patch("curriculum_fa.experiment.budget.perf_counter", partial(next, itertools.count())):
        result = quick([], fit="fine_tune", budget="seconds", seconds=60, seeds=1)
    assert result.table()["seconds"]["vanilla"] == pytest.approx(60, abs=4)


def test_a_test_set_without_labels_is_refused():
    with pytest.raises(ValueError, match="with labels"):
        quick([], test=lambda learn: learn.dls.test_dl(X[:10]))


def test_a_metric_with_a_value_for_each_class_is_refused():
    def make():
        return Learner(make_learner().dls, torch.nn.Linear(4, 2), metrics=F1Score(average=None))

    with pytest.raises(ValueError, match="not a single number"):
        quick([], make, seeds=1)


def test_scores_made_beforehand_need_a_fixed_split():
    def make(split_seed=None):
        inputs, labels = (lambda row: torch.tensor(X[row]).float()), (lambda row: torch.tensor(Y[row]))
        splits = RandomSplitter(0.25, split_seed)(range(160))
        dls = Datasets(range(160), [[inputs], [labels]], splits=splits).dataloaders(120, num_workers=0)
        return Learner(dls, torch.nn.Linear(4, 2), torch.nn.CrossEntropyLoss())

    for methods, options in ([StaticNormal(SCORES)], {}), (["static"], {"scores": X[:120, 1]}):
        with pytest.raises(ValueError, match="wrong examples"):
            quick(methods, make, **options)
    fixed = quick([StaticNormal(SCORES)], partial(make, 0), epochs=1, controls=False)
    assert set(fixed.to_frame()["status"]) == {"finished"}


@pytest.mark.parametrize("kind", ["arrays", "tensors", "subset"])
def test_a_changing_split_is_seen_in_data_that_names_no_examples(kind):
    def make(split_seed=None):
        order = (np.random.default_rng(split_seed) if split_seed else np.random).permutation(160)
        if kind == "arrays":
            return make_learner(X[order], Y[order])
        whole = TensorDataset(torch.tensor(X).float(), torch.tensor(Y))
        parts = [
            Subset(whole, rows) if kind == "subset" else TensorDataset(*whole[rows])
            for rows in np.split(order, [120])
        ]
        dls = DataLoaders(*(DataLoader(part, 20, shuffle=True) for part in parts))
        return Learner(dls, torch.nn.Linear(4, 2), torch.nn.CrossEntropyLoss())

    with pytest.raises(ValueError, match="wrong examples"):
        quick([StaticNormal(SCORES)], make)
    assert set(quick([StaticNormal(SCORES)], partial(make, 1)).to_frame()["status"]) == {"finished"}


def test_scores_for_another_training_set_are_refused_before_any_run(tmp_path):
    with pytest.raises(ValueError, match="100 scores, but the training set has 120"):
        quick(["static"], scores=SCORES[:100], store=tmp_path)
    assert not stored(tmp_path)


def test_a_study_leaves_the_users_checkpoint_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = (file := make_learner().save("model")).read_bytes()
    result = quick([], lambda: make_learner().add_cb(SaveModelCallback()))
    assert set(result.to_frame()["status"]) == {"finished"} and file.read_bytes() == before


def test_tune_chooses_nothing_from_failed_trials():
    def broken(scores):
        raise KeyError

    def from_torch():
        pairs = list(zip(torch.tensor(X).float(), Y, strict=True))
        dls = DataLoaders(*(DataLoader(part, 20) for part in (pairs[:120], pairs[120:])))
        return Learner(dls, torch.nn.Linear(4, 2), torch.nn.CrossEntropyLoss())

    options = QUICK | dict(epochs=1, seeds=1, cv=0.2, lrs=[], scores=lambda learn: None)
    assert list(tune(make_learner, [broken], **options).best) == ["vanilla"]
    with pytest.raises(RuntimeError, match="No trial of vanilla"):
        tune(make_learner, [], lr=1e30, **options)
    with pytest.raises(TypeError, match="Folds need fastai loaders"):
        tune(from_torch, ["static"], **options)


def test_scores_are_made_once_for_each_seed_and_charged_to_their_users():
    calls = []

    def scorer(learn):
        calls.append(torch.initial_seed())
        time.sleep(0.1)
        return SCORES

    runs = quick(["static", "moving"], scores=scorer).to_frame().set_index("method")
    assert calls == [0, 1]
    assert (runs.drop("vanilla")["scoring_seconds"] >= 0.1).all()
    assert (runs["seconds"] > runs["scoring_seconds"]).all()
    late = quick(["static"], scores=scorer, budget="seconds", seconds=0.05)
    assert "more than the budget" in repr(late)


def test_self_paced_and_self_taught_methods_get_controls():
    table = quick({"paced": StaticNormal(SelfPaced()), "taught": "hardness"}, seeds=1).table()
    assert table["mean"].notna().all()
    assert list(table.index[table["verdict"] == "control"]) == ["paced, random order", "taught, random order"]


def test_the_test_set_gives_the_result_and_validation_the_best_budget():
    def upside_down(learn):
        return learn.dls.test_dl(list(zip(X[120:], 1 - Y[120:], strict=True)), with_labels=True)

    result = quick([], test=upside_down, epochs=4, shorter=[0.25])
    runs = result.to_frame()
    assert runs["value"].tolist() == pytest.approx((1 - runs["validation"]).tolist())
    assert runs["updates"].tolist() == [24, 6] * 2
    assert result.best_budget() == "vanilla"


class FailsOnce(Callback):
    def before_fit(self):
        if torch.initial_seed() == 1:
            raise MemoryError("out of memory")


def test_failed_and_diverged_runs_are_reported_beside_the_rest(tmp_path):
    result = quick({"fails": FailsOnce(), "wild": Method("vanilla", lr=1e30)}, store=tmp_path)
    assert result.table()["verdict"].tolist() == ["baseline", "1 of 2 runs failed", "2 of 2 runs failed"]
    assert "out of memory" in repr(result) and "wild diverged" in repr(result)
    result.save(tmp_path)


@pytest.mark.parametrize(
    "options, message",
    [
        (dict(budget="steps"), "budget must be"),
        (dict(seconds=3), "go together"),
        (dict(epochs=0), "at least 1"),
        (dict(seeds=[1, 1]), "repeats"),
        (dict(make=lambda: make_learner().add_cb(StaticNormal(SCORES))), "no run would be plain"),
        (dict(resume=True), "store="),
        (dict(higher_is_better="no"), "higher_is_better must be"),
        (dict(metric="f1"), "It has: accuracy"),
        (dict(make=partial(Learner, make_learner().dls, torch.nn.Linear(4, 2))), "reuses its model"),
        (dict(fit=lambda learn, epochs, cbs: learn.fit(epochs)), "must pass `cbs`"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        quick([], **options)


def test_runs_are_resumed_only_while_the_settings_match(tmp_path):
    def new_runs(methods=("static",), **options):
        before = stored(tmp_path)
        quick(methods, **dict(scores=SCORES, controls=False, seeds=1, store=tmp_path, resume=True) | options)
        return len(stored(tmp_path).items() - before.items())

    assert [new_runs(), new_runs(), new_runs(metric="valid_loss"), new_runs(seeds=2)] == [2, 0, 0, 2]
    assert new_runs(scores=SCORES.reversed()) == new_runs([partial(StaticNormal, mu=0.11)]) == 1
    for mu, new in (0.1, 1), (0.1, 0), (0.2, 1):  # A function counts by the callback that it makes.
        assert new_runs([lambda learn, mu=mu: StaticNormal(SCORES, mu=mu)]) == new
    with patch("curriculum_fa.experiment.runs.device_name", return_value="NVIDIA T4"):
        assert new_runs() == 2
    with patch("curriculum_fa.experiment.study.versions", return_value={"curriculum-fa": "99"}):
        assert new_runs() == 2
    for change in dict(epochs=1), dict(lr=0.01), dict(fit="fit"), dict(make=partial(make_learner, y=1 - Y)):
        assert new_runs(**change) == 2
    record = json.loads(next(tmp_path.glob("*.json")).read_text())
    assert record["versions"]["torch"] and record["settings"]["callbacks"] and record["seed"] in (0, 1)


class Fits:
    "A `fit` whose rate comes from somewhere that no digest could see."

    count, rate, stop_at = 0, 0.05, None

    @staticmethod
    def fit(learn, epochs, lr=1, cbs=None):
        Fits.count += 1
        if Fits.count == Fits.stop_at:
            raise KeyboardInterrupt
        learn.fit(epochs, lr * Fits.rate, cbs=cbs)


@pytest.fixture
def counted(tmp_path, monkeypatch):
    for name in "count", "rate", "stop_at":
        monkeypatch.setattr(Fits, name, getattr(Fits, name))
    options = dict(fit=Fits.fit, store=tmp_path, epochs=1, controls=False)
    return QUICK | options | dict(scores=lambda learn: Scores(learn.dls.train_ds.x[:, 1]))


def test_a_repeated_call_trains_again_and_keeps_the_earlier_runs(counted, tmp_path):
    before = quick([], **counted)
    Fits.rate = 0.01
    after = quick([], **counted)
    assert Fits.count == 4 and losses(after) != losses(before) and "Reused" not in repr(after)
    for folder, result in (tmp_path, after), (tmp_path / "replaced", before):
        assert read_runs(folder)["final.valid_loss"].tolist() == result.curves()["valid_loss"].tolist()


def test_seeds_are_added_without_training_any_twice(counted):
    first, second = (quick(["static"], **counted | dict(seeds=seeds)) for seeds in ([0, 1], [2, 3]))
    whole = quick(["static"], **counted | dict(seeds=4, resume=True))
    assert Fits.count == whole.reused == 8 and "Reused 8 of 8 runs" in repr(whole)
    assert losses(whole) == losses(first) | losses(second)


def test_each_seed_is_matched_by_its_own_data(counted):
    labels = [Y, Y]

    def make(seed):
        return make_learner(y=labels[seed])

    quick([], make, **counted)
    labels[1] = 1 - Y
    assert quick([], make, **counted, resume=True).reused == 1 and Fits.count == 3


@pytest.mark.parametrize("study", [compare, partial(tune, cv=0.2, lrs=[])], ids=["compare", "tune"])
def test_resuming_does_not_mix_in_runs_from_before_an_edit(study, counted):
    call = partial(study, make_learner, {"static": "static" if study is compare else {}}, **counted)
    call()
    Fits.rate, Fits.stop_at = 0.01, (runs := Fits.count) + 2
    with pytest.raises(KeyboardInterrupt) as caught:
        call()
    assert "resume=True" in caught.value.__notes__[0]
    resumed = call(resume=True)
    assert resumed.reused == 1 and losses(resumed) == losses(call(store=None))
    assert call(resume=True).reused == runs


def test_forgetting_to_resume_costs_nothing_until_a_run_ends(counted):
    quick(["static"], **counted)
    Fits.stop_at = Fits.count + 1
    with pytest.raises(KeyboardInterrupt):
        quick(["static"], **counted)
    assert quick(["static"], **counted, resume=True).reused == 4


def with_metrics(*metrics, x=X, y=Y):
    def make():
        learn = make_learner(x, y)
        learn.metrics = metrics
        return learn

    return make


@pytest.mark.parametrize("name", ["incorrect_rate", "berry_f1", "gloss_accuracy", "accuracy"])
def test_a_metrics_direction_is_not_read_from_its_name(name):
    def metric(outputs, targets):
        return error_rate(outputs, targets)

    metric.__name__ = name
    with pytest.raises(ValueError, match="higher_is_better"):
        quick([], with_metrics(metric))


def test_a_stated_direction_decides_the_verdict_and_is_printed():
    def incorrect_rate(outputs, targets):
        return error_rate(outputs, targets)

    idle = {"idle": Method("vanilla", lr=1e-9)}
    result = quick(idle, with_metrics(incorrect_rate), seeds=6, higher_is_better=False)
    assert result.table()["verdict"]["idle"] == "worse" and "lower is better" in repr(result)


def test_the_first_of_two_metrics_with_one_name_is_judged():
    class AlwaysOne(Callback):
        def after_pred(self):
            self.learn.pred = self.pred + torch.tensor([0, 1e3])

    make = with_metrics(Recall(pos_label=1), second := Recall(pos_label=0))
    for metric, recall in (None, 1), ("recall_score_2", 0), (second, 0):
        assert (
            quick([AlwaysOne()], make, seeds=1, epochs=1, metric=metric).table()["mean"]["AlwaysOne"]
            == recall
        )
    with pytest.raises(ValueError, match="recall_score, recall_score_2"):
        quick([], make, metric=Recall(pos_label=0))


def test_the_majority_class_stands_beside_the_result():
    y = (np.arange(160) % 10 < 7).astype(int)  # The features know nothing of these.
    result = quick([], partial(make_learner, y=y))
    assert result.table()["majority_class"]["vanilla"] == pytest.approx(0.7)
    assert "(majority class)" in repr(result) and "No method clearly beats" in repr(result)
    assert "No method clearly beats" not in repr(quick([]))
    assert "an accuracy of 0.7000" in repr(quick([], with_metrics(y=y), seeds=1))
    tested = quick(
        [],
        seeds=1,
        test=lambda learn: learn.dls.test_dl(list(zip(X[:8], y[:8], strict=True)), with_labels=True),
    )
    assert tested.table()["majority_class"]["vanilla"] == 7 / 8


SITES = np.array(list("abcd") * 40)
BY_SITE = partial(make_learner, y=np.where(SITES == "a", 1 - Y, Y))  # Site "a" has the opposite rule.


def test_a_domain_curriculum_gets_its_whole_budget_and_is_judged_on_its_domain():
    sites, made = (SITES[:120], "a", SITES[120:]), []

    def specific(learn):
        return AllToSpecific(*sites)

    def fit(learn, epochs, cbs):
        learn.fit(epochs, cbs=cbs)
        x, y = learn.dls.valid.new(bs=40).one_batch()
        made.append((cbs[0], float((learn.model(x).argmax(1) == y)[SITES[120:] == "a"].float().mean())))

    for methods in [specific], [AllToSpecific(*sites), DataSorting(*sites)]:
        made.clear()
        result = quick(methods, BY_SITE, epochs=6, seeds=3 if len(methods) == 1 else 1, fit=fit)
        table = result.table()
        assert result.metric == "domain_accuracy" and set(table["updates"]) == {36}
        assert result.to_frame()["value"].tolist() == pytest.approx([value for _, value in made])
        assert table["difference"].iloc[1] > 0.4 and "domain 'a'" in repr(result)
        shares = made[1][0].history["difficulty"].tolist()  # Of the draws that came from the domain
        assert shares == [0.25] * 4 + [1] * (len(shares) - 4)


def test_a_study_asks_which_domain_to_judge():
    first, second = (AllToSpecific(SITES[:120], site, SITES[120:]) for site in "ab")
    for methods in {"a": first, "b": second}, [AllToSpecific(SITES[:120], "a")]:
        with pytest.raises(ValueError, match="valid_domains=.*metric='accuracy'"):
            quick(methods)
    assert "measured on all domains" in repr(quick([first], metric="accuracy", seeds=1))


def test_finished_learners_are_freed_at_once(tmp_path, request):
    models, alive = weakref.WeakSet(), []

    def make():
        alive.append(len(models))
        models.add((learn := make_learner()).model)
        return learn

    gc.disable()
    request.addfinalizer(gc.enable)
    quick(["static"], make, seeds=3, epochs=1, store=tmp_path, scores=lambda learn: SCORES)
    # The study keeps an untrained Learner for its checks, and compares it with a second.
    assert max(alive) <= 2 and not models


def test_a_timed_budget_does_not_charge_the_baseline_for_warming_up():
    class Clock(Callback):
        now = 0

        def after_pred(self):
            Clock.now += 1 if Clock.now else 100  # Only the very first batch is slow.

    with patch("curriculum_fa.experiment.budget.perf_counter", lambda: Clock.now):
        options = dict(budget="seconds", seconds=11.5, seeds=1)
        result = quick(
            {"twin": "vanilla", "vanilla": "vanilla"}, lambda: make_learner().add_cb(Clock()), **options
        )
    assert result.table()["updates"].tolist() == [12, 12]


def test_an_edited_image_file_is_not_answered_from_the_store(tmp_path):
    from fastai.vision.data import ImageDataLoaders
    from PIL import Image

    def draw(number, shade):
        (tmp_path / str(number % 2)).mkdir(exist_ok=True)
        Image.new("RGB", (2, 2), (shade, 0, 0)).save(tmp_path / str(number % 2) / f"{number}.png")

    def make():
        dls = ImageDataLoaders.from_folder(tmp_path, valid_pct=0.3, bs=4, num_workers=0)
        return Learner(dls, torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 2)))

    for number in range(10):
        draw(number, number)
    counts = []
    for shade in 3, 3, 4:
        draw(3, shade)
        quick([], make, seeds=1, store=tmp_path / "runs", resume=True)
        counts.append(len(stored(tmp_path / "runs")))
    assert counts == [1, 1, 2]


def test_a_killed_study_resumes_in_another_process(tmp_path):
    script = (
        f"import test_studies as t; t.quick(['static'], scores=t.SCORES, seeds=10, store={str(tmp_path)!r})"
    )
    folder = __file__.removesuffix("test_studies.py")
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder) as process:
        while len(stored(tmp_path)) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    before = stored(tmp_path)
    assert 3 <= len(before) < 30
    resumed = quick(["static"], scores=SCORES, seeds=10, store=tmp_path, resume=True)
    assert before.items() <= stored(tmp_path).items()
    assert len(stored(tmp_path)) == len(resumed.to_frame()) == 30
    assert losses(quick(["static"], scores=SCORES)).items() <= losses(resumed).items()


def test_a_dask_cluster_gives_the_serial_results():
    from distributed import Client

    def studies():
        options = QUICK | dict(scores=lambda learn: Scores(learn.dls.train_ds.x[:, 1]), n_jobs=n_jobs)
        tuned = tune(make_learner, {"static": {"mu": [0, 1]}}, cv=2, lrs=[], **options)
        return losses(compare(make_learner, ["static", "selective"], **options)), tuned.trials[
            "mean"
        ].tolist()

    n_jobs = 1
    serial = studies()
    n_jobs = -1
    cluster = dict(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with Client(**cluster) as client, joblib.parallel_config("dask"):
        assert studies() == serial
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 10


@pytest.mark.slow
def test_local_processes_give_the_serial_results():
    assert losses(quick([StaticNormal(SCORES)], n_jobs=2)) == losses(quick([StaticNormal(SCORES)]))


def test_tune_finds_the_clean_half_with_scores_made_inside_each_fold():
    wrong = np.arange(160) < 60
    seen = []

    def scorer(learn):
        x, y = learn.dls.train_ds.x, learn.dls.train_ds.y
        seen.append((len(x), len(learn.dls.valid_ds)))
        return Scores(((x[:, 0] > 0) != y).float())

    make = partial(make_learner, y=np.where(wrong & (np.arange(160) % 2 == 0), 1 - Y, Y))
    result = tune(make, {"static": {"mu": [1.0, 0.2], "sigma": [0.1]}}, scores=scorer, cv=3, **QUICK)
    assert seen == [(80, 40)] * 3 + [(120, 40)] * 2
    assert result.best["static"]["mu"] == 0.2
    assert result.trials["method"].value_counts().to_dict() == {"static": 4, "vanilla": 4}
    for name, trials in result.trials.groupby("method"):
        assert result.best[name]["lr"] == trials["lr"][trials["mean"].idxmax()]
        assert {run["settings"]["lr"] for run in result.records if run["method"] == name} == {
            repr(result.best[name]["lr"])
        }


def test_tune_refuses_what_would_leak():
    with pytest.raises(TypeError, match="function of a Learner"):
        tune(make_learner, ["static"], scores=SCORES, **QUICK)

    def split_at_random():
        order = np.random.permutation(160)
        return make_learner(X[order], Y[order])

    with pytest.raises(ValueError, match="fixed seed"):
        tune(split_at_random, ["static"], **QUICK)
