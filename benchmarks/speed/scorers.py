"""The scorers that run a model, each beside the fastai calls that do the same passes."""

import curriculum_fa as cfa

from .fits import fit, images
from .table import slow_down, take_turns


def scorers(arguments, n=1920):
    make_learner = images(arguments, n)
    learn = make_learner()
    learn.remove_cb(learn.progress)

    def by_hand(fits):
        for _ in range(fits):
            fit(make_learner, None, 1, 0)
        learn.get_preds(0)

    cases = {
        "teacher_scores": (lambda run: cfa.teacher_scores(learn.dls, learn), "get_preds", 0),
        "self_taught_scores": (lambda run: cfa.self_taught_scores(learn, 1), "a fit and get_preds", 1),
        "out_of_fold_scores": (lambda run: cfa.out_of_fold_scores(learn, 1), "three fits and get_preds", 3),
    }
    for job, (ours, rival, fits) in cases.items():
        ours(0)
        seconds = take_turns({job: ours, rival: lambda run, fits=fits: by_hand(fits)}, 5)
        yield slow_down(job, "function", f"{n:,} images", rival, seconds[job], seconds[rival])
