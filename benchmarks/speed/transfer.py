"""`transfer_scores` beside the thesis's recipe: ResNet-50 at full size, then an RBF SVM."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from fastai.vision.all import CategoryBlock, DataBlock, ImageBlock, IndexSplitter, Resize, get_image_files
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import curriculum_fa as cfa
from curriculum_fa.utils.files import write_csv

from .table import RESULTS, cache_at, row, speed_up, timed

NOISE, THEIRS, OURS = 0.4, "resnet50.a1_in1k", "resnet18.a1_in1k"
BATCH = 16  # The quickest for ResNet-50 on a CPU


class Images:
    """Arrays or files, and their true labels."""

    def __init__(self, name, x, y):
        self.name, self.x, self.y = name, x, y

    def noisy(self, seed):
        return cfa.corrupt_arrays(np.zeros((len(self.y), 1)), self.y, "random", NOISE, seed=seed)

    def loaders(self, y, bs=64):
        if self.x.ndim > 1:
            return cfa.array_loaders(self.x, y, self.x[:2], y[:2], bs=bs)
        labels = dict(zip(self.x, y.tolist(), strict=True))
        block = DataBlock(
            (ImageBlock, CategoryBlock), get_y=labels.get, splitter=IndexSplitter([]), item_tfms=Resize(224)
        )
        return block.dataloaders(list(self.x), bs=bs, num_workers=0)


def photographs(folder):
    files = np.array(sorted(get_image_files(folder)))
    return Images(
        "photographs", files, np.unique([file.parent.name for file in files], return_inverse=True)[1]
    )


def svm_scores(features, labels):
    # Deprecated, but it is the thesis's, and finds wrong labels better than its replacement does.
    with warnings.catch_warnings(action="ignore"):
        probabilities = SVC(probability=True, random_state=0).fit(features, labels).predict_proba(features)
    return -probabilities[np.arange(len(labels)), labels]


def beside_the_thesis(images):
    """The recipe is dear, so it runs once, between two runs of ours."""
    noisy, size = images.noisy(0), f"{len(images.y):,} images, {images.name}"
    dls, first, second = images.loaders(noisy.y), [], []

    def twice():
        with tempfile.TemporaryDirectory() as folder, cache_at(folder):
            for seconds in first, second:
                took, scores = timed(cfa.transfer_scores, dls)
                seconds.append(took)
        return scores.difficulty

    twice()
    theirs, svm = timed(lambda: svm_scores(cfa.teacher_features(dls, THEIRS, cache=False), noisy.y))
    ours, rival = twice(), "ResNet-50 and an RBF SVM"
    tenths = np.array_split(np.random.default_rng(0).permutation(len(ours)), 10)
    found, by_svm = np.array(
        [[roc_auc_score(noisy.bad[part], scores[part]) for part in tenths] for scores in (ours, svm)]
    )
    return [
        speed_up("transfer_scores", "function", size, rival, first, theirs, least=5),
        speed_up("transfer_scores, second call", "function", size, "the first call", second, first),
        row("transfer_scores, wrong labels", "function", size, "", found, "AUROC"),
        row(
            "transfer_scores, wrong labels",
            "function",
            size,
            rival,
            found - by_svm,
            "AUROC more",
            least=-0.02,
        ),
    ]


def transfer(arguments):
    cifar = cfa.load_data("cifar10", arguments.cifar10)
    some = np.random.default_rng(0).permutation(len(cifar.y))[:10_000]
    return beside_the_thesis(Images("CIFAR-10", cifar.x[some], cifar.y[some]))


def photos(arguments):
    return beside_the_thesis(photographs(Path(arguments.photos, "train")))


def sizes(arguments):
    """What the default size was chosen by. These images are in no row of the table."""
    cifar, rows = cfa.load_data("cifar10", arguments.cifar10), []
    some = np.random.default_rng(0).permutation(len(cifar.test_y))[:1500]
    cases = [Images("CIFAR-10", cifar.test_x[some], cifar.test_y[some])]
    for images in [*cases, photographs(Path(arguments.photos, "val"))]:
        dls = images.loaders(images.y, BATCH)
        for teacher, size in [(THEIRS, 224), *((OURS, size) for size in (64, 96, 128, 160, 224))]:
            seconds, features = timed(cfa.teacher_features, dls, teacher, size, cache=False)
            for noisy in map(images.noisy, range(5)):
                ridge = cfa.feature_scores(features, noisy.y).difficulty
                difficulty = svm_scores(features, noisy.y) if teacher == THEIRS else ridge
                figures = {
                    "ms an image": 1000 * seconds / len(features),
                    "AUROC": roc_auc_score(noisy.bad, difficulty),
                }
                rows.append({"images": images.name, "teacher": teacher, "size": size, **figures})
    groups = pd.DataFrame(rows).groupby(["images", "teacher", "size"], sort=False)
    table = groups.mean().assign(SE=groups["AUROC"].sem()).round(4).reset_index()
    print(table.to_string(index=False))
    write_csv(table, RESULTS / "transfer_sizes.csv")
