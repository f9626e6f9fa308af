"""The set-ups of fastai's vision, tabular and text tutorials, made small, each with a curriculum added."""

import numpy as np
import pandas as pd
import pytest
from fastai.learner import load_learner
from fastai.metrics import accuracy, error_rate
from fastai.torch_core import set_seed
from PIL import Image

from curriculum_fa import (
    AutoCurriculum,
    MovingNormal,
    StandardCurriculum,
    StaticNormal,
    compare,
    load_corpus,
    load_data,
    out_of_fold_scores,
    read_runs,
    transfer_scores,
)

pytestmark = pytest.mark.filterwarnings("ignore:load_learner")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_seed(0)


def check_export(learn, example):
    "The exported Learner predicts as this one does, and the class is returned."
    learn.export()
    *_, expected = learn.predict(example)
    *_, number, probabilities = load_learner(learn.path / "export.pkl").predict(example)
    assert probabilities.tolist() == pytest.approx(expected.tolist())
    return learn.dls.vocab[-1][number] if isinstance(example, str) else learn.dls.vocab[number]


def check_compare(make_learner, methods, **options):
    "Every run finishes on one budget, and a second call takes them all from the store."
    options |= dict(epochs=1, seeds=1, controls=False, progress=False, resume=True)
    runs, again = (compare(make_learner, methods, **options).to_frame() for _ in range(2))
    assert set(runs["status"]) == {"finished"} and runs["updates"].nunique() == 1
    assert runs.equals(again) and len(read_runs("curriculum_runs")) == len(methods) + 1


def test_vision(tmp_path):
    from fastai.vision.all import ImageDataLoaders, Resize, aug_transforms, get_image_files, vision_learner

    digits = load_data("digits")
    for number in np.flatnonzero(digits.y < 2)[:60]:
        image = Image.fromarray(digits.x[number].squeeze())
        image.save(tmp_path / f"{['Zero', 'one'][digits.y[number]]}_{number}.png")
    files = get_image_files(tmp_path)
    dls = ImageDataLoaders.from_name_re(
        tmp_path, files, r"(.+)_\d+.png$", seed=42, item_tfms=Resize(32), bs=16, num_workers=0
    )
    dls.add_tfms(aug_transforms(), "after_batch")

    def make_learner():
        return vision_learner(dls, "test_resnet", pretrained=False, metrics=error_rate)

    scores = transfer_scores(dls, make_learner())
    assert scores.items.tolist() == list(map(str, dls.items)) and scores.hardness > 0.7
    learn = make_learner().add_cb(cb := MovingNormal(scores, total_epochs=3))
    learn.fine_tune(2)
    assert np.corrcoef(cb.counts, scores.difficulty.argsort().argsort())[0, 1] < -0.3
    assert check_export(learn, files[0]) in ("Zero", "one")
    check_compare(make_learner, ["auto", "static"], scores=scores, fit="fine_tune")


def test_tabular():
    from fastai.tabular.all import Categorify, FillMissing, Normalize, TabularDataLoaders, tabular_learner

    rng = np.random.default_rng(0)
    df = pd.DataFrame({"hours": rng.normal(40, 9, 600), "job": rng.choice(["clerk", "cook"], 600)})
    df["age"] = np.where(rng.random(600) < 0.1, np.nan, rng.uniform(18, 65, 600))
    wrong = df.index[::10]
    df["salary"] = np.where((df["hours"] > 40) != df.index.isin(wrong), "high", "low")
    dls = TabularDataLoaders.from_df(
        df,
        y_names="salary",
        cat_names=["job"],
        cont_names=["hours", "age"],
        procs=[Categorify, FillMissing, Normalize],
        valid_idx=list(range(100)),
    )

    def make_learner():
        return tabular_learner(dls, metrics=accuracy)

    learn = make_learner()
    learn.fit_one_cycle(10, 0.01, cbs=(cb := AutoCurriculum(seed=0)))
    assert cb.suspects()["item"].head(20).isin(wrong).mean() >= 0.9
    learn.add_cb(StaticNormal(out_of_fold_scores(make_learner()))).fit_one_cycle(1)
    assert check_export(learn, df.loc[df["hours"].idxmax()]) == "high"
    check_compare(make_learner, ["auto", "static"], scores=out_of_fold_scores)


def test_text():
    from fastai.text.all import AWD_LSTM, TextDataLoaders, awd_lstm_clas_config, text_classifier_learner

    corpus = load_corpus("sample")
    df = corpus[corpus["domain"].isin(corpus["domain"].unique()[:2])].sample(120, random_state=0)
    dls = TextDataLoaders.from_df(df, text_col="sentence", label_col="domain", seed=0, bs=16, num_workers=0)

    def make_learner():
        config = awd_lstm_clas_config | dict(emb_sz=16, n_hid=16, n_layers=1)
        return text_classifier_learner(dls, AWD_LSTM, config=config, pretrained=False, metrics=accuracy)

    lengths = df["sentence"].str.len()
    learn = make_learner().add_cb(cb := StandardCurriculum(lengths))
    learn.fine_tune(3, 0.01)
    assert np.corrcoef(cb.counts, lengths[dls.train_ds.items.index])[0, 1] < -0.3
    assert check_export(learn, "I really liked that movie!") in set(df["domain"])
    check_compare(make_learner, ["auto", "standard"], scores=lengths, fit="fine_tune")
