"""A fit under each callback, beside the plain fit."""

import gc
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import torch
from fastai.tabular.all import CategoryBlock, TabularDataLoaders, tabular_learner
from fastai.text.all import (
    AWD_LSTM,
    BaseTokenizer,
    Callback,
    CancelTrainException,
    ColReader,
    CrossEntropyLossFlat,
    DataBlock,
    DataLoaders,
    IndexSplitter,
    Learner,
    TextBlock,
    awd_lstm_clas_config,
    set_seed,
    text_classifier_learner,
)
from sklearn.datasets import make_classification
from torch.utils.data import DataLoader, TensorDataset

import curriculum_fa as cfa
from curriculum_fa.explain import Playground

from .table import row, slow_down, take_turns

EPOCHS, RUNS = 10, 6
PACING = """Vanilla StandardCurriculum StaticNormal MovingNormal ExpandingNormal MovingBackout
MovingThenUniform GeneralNormal HardnessSampling HardnessSplit""".split()  # noqa: SIM905


def images(arguments, n=640, widths=(16, 32, 64)):
    data = cfa.load_data("cifar10", arguments.cifar10)
    dls = cfa.array_loaders(data.x[:n], data.y[:n], data.x[-2:], data.y[-2:], augment=True)
    return lambda: Learner(dls, cfa.small_cnn((3, 32, 32), 10, widths))


def table(arguments, n=2560):
    x, y = make_classification(n + 2, 32, n_informative=16, n_classes=10, flip_y=0.2, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x")
    options = {"cont_names": list(frame), "y_names": "y", "y_block": CategoryBlock(), "bs": 64}
    dls = TabularDataLoaders.from_df(frame.assign(y=y), valid_idx=[n, n + 1], **options)
    return lambda: tabular_learner(dls, layers=[64])


def texts(arguments, n=512):
    frame = cfa.load_corpus("sample").sample(n + 2, random_state=0).reset_index(drop=True)
    words = TextBlock.from_df("sentence", tok=BaseTokenizer(), n_workers=0)
    columns = {"get_x": ColReader("text"), "get_y": ColReader("domain")}
    block = DataBlock((words, CategoryBlock(frame["domain"])), splitter=IndexSplitter([n, n + 1]), **columns)
    dls = block.dataloaders(frame[:], bs=64, num_workers=0)
    config = {**awd_lstm_clas_config, "emb_sz": 16, "n_hid": 16, "n_layers": 1}
    return lambda: text_classifier_learner(dls, AWD_LSTM, config=config, pretrained=False)


def digits(arguments):
    """The worst case: a whole epoch takes a fiftieth of a second."""
    return Playground.digits().corrupt(0.2).learner


def fit(make_learner, make_callback, epochs, seed):
    set_seed(seed)
    learn = make_learner()
    with learn.no_bar(), learn.no_logging():
        learn.fit(epochs, cbs=make_callback and make_callback(seed=seed))


def beside_plain(make_learner, callbacks, epochs, runs):
    """The seconds of a fit under each callback, and the mean of three plain fits in the same run."""
    jobs = callbacks | dict.fromkeys(range(3))
    for make in jobs.values():
        fit(make_learner, make, 1, 0)  # Warms up
    seconds = take_turns(
        {name: partial(fit, make_learner, make, epochs) for name, make in jobs.items()}, runs
    )
    return seconds, np.mean([seconds[copy] for copy in range(3)], axis=0)


def fits(arguments):
    for kind, data in {"images": images, "table rows": table, "texts": texts, "digits": digits}.items():
        make_learner = data(arguments)
        n = len(make_learner().dls.train_ds)
        confidence = np.random.default_rng(0).random(n)
        scores = cfa.Scores(-confidence, confidence)
        pacing = {name: partial(getattr(cfa, name), scores) for name in PACING}
        pacing["Curriculum"] = partial(cfa.Curriculum, scores, cfa.Moving())
        recording = {
            "TrainingDynamics": cfa.TrainingDynamics,
            "InfoBatch(prune=0)": partial(cfa.InfoBatch, 0),
            "SelfPaced(refresh=0.1)": partial(cfa.MovingNormal, cfa.SelfPaced(0.1)),
            "SelfPaced()": partial(cfa.MovingNormal, cfa.SelfPaced()),
        }
        seconds, plain = beside_plain(
            make_learner, pacing | recording, EPOCHS, RUNS * (1 + 2 * (data is digits))
        )
        slowest = max(pacing, key=lambda name: np.mean(seconds[name] / plain))
        cases = {
            f"pacing, mean of {len(pacing)}": (np.mean([seconds[name] for name in pacing], axis=0), 1.03),
            f"pacing, slowest: {slowest}": (seconds[slowest], 1.03),
            **{name: (seconds[name], 1.1) for name in recording},
        }
        for name, (ours, most) in cases.items():
            yield slow_down(f"A fit: {name}", "callback", f"{n:,} {kind}", "the plain fit", ours, plain, most)


def self_paced(arguments):
    """What the quicker `SelfPaced` does to validation accuracy."""
    clean = Playground.digits()
    for labels, data in {"clean": clean, "40% wrong": clean.corrupt(0.4)}.items():
        quick, exact = (
            np.array([data.fit(cfa.StandardCurriculum(paced, seed=seed), EPOCHS, seed) for seed in range(10)])
            for paced in (cfa.SelfPaced(0.1), cfa.SelfPaced())
        )
        size, job = f"{len(data.y):,} digits, {labels}", "Accuracy: SelfPaced(refresh=0.1)"
        yield row(job, "callback", size, "SelfPaced()", 100 * (quick - exact), "points more")


def selective(arguments, n=1920, epochs=3):
    """The prediction prices a trained example as the plain fit does, and a scored one as validation does."""
    make_learner, made, size = images(arguments, n), {}, f"{n:,} images"
    learn = make_learner()

    def selecting(beta, refresh_every, seed):
        made[beta, refresh_every] = cfa.SelectiveBackprop(beta, refresh_every=refresh_every, seed=seed)
        return made[beta, refresh_every]

    def validate(run):
        with learn.no_bar():
            for _ in range(epochs):
                learn.validate(dl=learn.dls.train)

    settings = [(1, 1), (2, 1), (2, 3)]
    jobs = {each: partial(fit, make_learner, partial(selecting, *each), epochs) for each in settings}
    seconds = take_turns(
        jobs | {"plain": partial(fit, make_learner, None, epochs), "score": validate}, 2 * RUNS
    )
    for (beta, refresh_every), cb in sorted(made.items()):
        job, ours = f"SelectiveBackprop({beta=}, {refresh_every=})", seconds[beta, refresh_every]
        predicted = (cb.backward_passes * seconds["plain"] + cb.scoring_passes * seconds["score"]) / (
            n * epochs
        )
        yield slow_down(job, "callback", size, "the plain fit", ours, seconds["plain"])
        yield slow_down(job, "callback", size, "what its passes predict", ours, predicted, most=1.05)


def memory(arguments, n=20_000_000):
    dataset = TensorDataset(torch.zeros(n, 1), torch.arange(n) % 10)
    dls = DataLoaders(DataLoader(dataset, 1024), DataLoader(TensorDataset(*dataset[:2]), 2))
    learn, held = Learner(dls, torch.nn.Linear(1, 10), CrossEntropyLossFlat()), []

    class Measure(Callback):
        def after_step(self):
            raise CancelTrainException  # The whole epoch is drawn by now; training on it would only take time

        def after_epoch(self):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0] / n)

    tracemalloc.start()
    with learn.no_bar(), learn.no_logging():
        learn.fit(2, cbs=[cfa.MovingNormal(np.random.default_rng(0).random(n), seed=0), Measure()])
    peak = tracemalloc.get_traced_memory()[1] / n
    tracemalloc.stop()
    yield row(
        "Memory between epochs: MovingNormal",
        "callback",
        f"{n:,} examples",
        "",
        max(held),
        "bytes each",
        most=64,
    )
    yield row("Memory at the peak: MovingNormal", "callback", f"{n:,} examples", "", peak, "bytes each")
