"""Time a training step of the language model with its own Elman backward pass, and with torch's.

python benchmarks/elman.py [CORPUS] > benchmarks/results/elman.txt
"""

import sys
from time import process_time
from unittest.mock import patch

import numpy as np
import torch
from scipy.stats import sem

from curriculum_fa import LMSettings
from curriculum_fa.text import network
from curriculum_fa.text.learner import lm_learner
from curriculum_fa.text.training import prepare

ROUNDS, STEPS = 20, 4


def autograd_loop(inputs, weight, sizes, bptt):
    states = []
    for time, step in enumerate(inputs.split(sizes)):
        if time:
            before = states[-1][: len(step)]
            step = torch.addmm(step, before if time % bptt else before.detach(), weight.T)
        states.append(step.tanh())
    return torch.cat(states)


def torch_rnn(model):
    "`nn.RNN` computes the same states if its input weights are the identity."
    hidden = model.settings.hidden
    rnn = torch.nn.RNN(hidden, hidden, bias=False)
    rnn.weight_ih_l0.requires_grad_(False).copy_(torch.eye(hidden))
    rnn.weight_hh_l0 = model.rnn.weight
    return lambda inputs, weight, sizes, bptt: network._gated(rnn, inputs, torch.tensor(sizes), bptt)


def measure(vocabulary, text, hidden, batch_size):
    torch.manual_seed(0)
    rng, model = np.random.default_rng(0), network.RNNLM(vocabulary.counts, LMSettings(hidden))
    learn = lm_learner(model, text, text, batch_size)
    learn.create_opt()
    layers = {"ours": network._Elman.apply, "nn.RNN": torch_rnn(model), "an autograd loop": autograd_loop}
    seconds = {name: [] for name in layers}
    for _ in range(1 + ROUNDS):  # The first warms up
        batches = [text.padded(rng.choice(len(text), batch_size)) for _ in range(STEPS)]
        for name in rng.permutation(list(layers)):
            expected = model.eval()(batches[0])
            with patch.object(network._Elman, "apply", layers[name]):
                torch.testing.assert_close(model(batches[0]), expected, atol=1e-3, rtol=1e-3)
                start = process_time()
                for x in batches:
                    learn.loss_func(model.train()(x), x).backward()
                    learn.opt.step()
                    learn.opt.zero_grad()
                seconds[name].append(process_time() - start)
    ours = np.array(seconds.pop("ours")[1:])
    print(f"{hidden} units, batches of {batch_size}: {1000 * ours.mean() / STEPS:.1f} ms a step")
    for name, theirs in seconds.items():
        ratios = theirs[1:] / ours
        print(f"  with {name}: {ratios.mean():.2f} ± {sem(ratios):.2f} times as long")


if __name__ == "__main__":
    torch.set_num_threads(1)
    trainer = prepare(sys.argv[1] if len(sys.argv) > 1 else "brown")
    text = trainer.vocabulary.encode(trainer.parts["train"]["sentence"])
    print(f"CPU time on one thread, {len(trainer.vocabulary.words)} words; mean ± SE over {ROUNDS} rounds")
    for size in (100, 128), (200, 128), (100, 16):
        measure(trainer.vocabulary, text, *size)
