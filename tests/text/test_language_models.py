"""The `lm` commands and reproductions from end to end, on the sample corpus."""

import tarfile

import jiwer
import nltk
import numpy as np
import pandas as pd
import pytest

from curriculum_fa import (
    KComponentModel,
    LMSettings,
    compare_language_models,
    load_corpus,
    train_language_model,
)
from curriculum_fa.cli import main
from curriculum_fa.papers.reproduce import reproduce

SMALL = ["--hidden", "16", "--epochs", "2"]
RIGHT, WRONG = "AND THE LORD SAID UNTO HIM", "AND ZIG ZAG ZOG UNTO HIM"


def lm(*arguments):
    return main(["lm", *map(str, arguments)])


@pytest.fixture(scope="module")
def corpus():
    return load_corpus("sample").query("domain in ['bible', 'carroll']").groupby("domain").head(200)


@pytest.fixture
def folder(corpus, tmp_path):
    (tmp_path / "texts").mkdir()
    for domain, rows in corpus.groupby("domain"):
        (tmp_path / f"texts/{domain}.txt").write_text("\n".join(rows["sentence"]))
    return tmp_path / "texts"


def write_lists(root, name):
    """Three utterances in ESPnet's layout, whose second hypothesis is the right one."""
    lists = f"inference/{name}/logdir/output.1"
    for file, value in {
        f"{lists}/1best_recog/text": WRONG,
        f"{lists}/1best_recog/score": "tensor(-1.0)",
        f"{lists}/2best_recog/text": RIGHT,
        f"{lists}/2best_recog/score": "tensor(-1.2)",
        f"ground_truth/{name}/text": RIGHT,
    }.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text("".join(f"{name}-{number} {value}\n" for number in range(3)))
    return root / "inference" / name


def test_compare(folder, tmp_path):
    assert lm("compare", folder, "--methods", "base", "as", "--out", tmp_path / "out", *SMALL) == 0
    results = pd.read_csv(tmp_path / "out/results.csv").pivot(index="domain", columns="method")["perplexity"]
    assert results.index.tolist() == ["bible", "carroll"] and (results["as"] < results["base"]).all()
    verdict = pd.read_csv(tmp_path / "out/verdicts.csv").set_index("method").loc["as"]
    assert verdict["pairs"] == 2 * 3 and verdict["verdict"] == "better"


def test_random_domains_are_no_gain(corpus):
    """`as` trains for longer, so it beats the general model even where the domains mean nothing."""
    dealt = corpus.sample(frac=1, random_state=0).assign(domain=np.arange(len(corpus)) % 5, document="")
    verdict = compare_language_models(dealt, ["as"], LMSettings(hidden=16, epochs=2, lr=0.003)).verdicts.iloc[
        0
    ]
    assert verdict["base_change"] < 0 and verdict["base_p"] < 0.05
    assert verdict["verdict"] == "no clear difference from shuffled domains"


def test_topics_are_judged_without_looking_ahead(corpus):
    settings = LMSettings(hidden=8, epochs=1)
    report = compare_language_models(corpus, ["as"], settings, topics=2, seeds=1)
    mixture = report.overall.set_index(["rule", "history"])["perplexity"]["mixture", "document"]
    assert report.pairs["perplexity"].tolist() == pytest.approx([mixture])


def test_unknown_words_are_not_cheap():
    models = [train_language_model("sample", "kn5", LMSettings(vocabulary=size)) for size in (10_000, 50)]
    lines = ["And the king said unto the people", "And the knig siad unto the poeple"]
    (right, typos), (fewer_words, _) = (model.score(lines)["perplexity"] for model in models)
    assert typos > 3 * right and fewer_words > right


@pytest.mark.parametrize(("text", "problem"), [("", "no text"), ("Too short.\nTo use.", "too little text")])
def test_a_poor_domain_is_named(folder, tmp_path, capsys, text, problem):
    (folder / "poems.txt").write_text(text)
    assert lm("compare", folder, "--out", tmp_path / "out") == 1
    message = capsys.readouterr().err
    assert problem in message and "'poems'" in message


def test_train_score_and_rescore(folder, tmp_path, capsys):
    model, lines, out = tmp_path / "model.npz", tmp_path / "lines.txt", tmp_path / "out"
    assert lm("train", folder, "--out", model, "--maxent", 100_000, *SMALL) == 0
    lines.write_text("And the Lord said unto\n\nSaid Alice, very\n...\n")
    assert lm("score", model, lines, "--suggest", 3, "--out", out / "scores.csv") == 0
    scores = pd.read_csv(out / "scores.csv")
    assert scores["domain"].fillna("").tolist() == ["bible", "", "carroll", ""]
    assert scores["sentence"][3] == "..." and scores["tokens"].sum() == 6 + 4
    assert (
        scores["next"][0].split()
        == KComponentModel.load(model).suggest(scores["sentence"][0], 3).index.tolist()
    )

    dev, test = write_lists(tmp_path, "dev"), write_lists(tmp_path, "test")
    assert lm("rescore", model, "--dev", dev, "--test", test, "--out", out) == 0
    rates = pd.read_csv(out / "results.csv")[["first_best", "rescored", "oracle"]]
    assert rates.to_numpy() == pytest.approx(np.array([[50, 0, 0]] * 2))

    (tmp_path / "ground_truth/test/text").write_text(f"test-0 {RIGHT}\ntest-2 {RIGHT}\n")
    assert lm("rescore", model, "--dev", dev, "--test", test) == 1
    assert "no reference for test-1" in capsys.readouterr().err


def test_rescoring_costs_with_an_n_gram_model(folder, tmp_path, capsys):
    model, out = tmp_path / "kn5.npz", tmp_path / "out"
    assert lm("train", folder / "bible.txt", "--method", "kn5", "--out", model) == 0
    assert KComponentModel.load(model).suggest("and the lord said", 1).index[0] == "unto"
    for name in ("dev", "test"):
        rows = [(f"{name}1", WRONG, 1, RIGHT), (f"{name}1", RIGHT, 1.2, "")]
        rows += [(f"{name}2", "LET THERE BE LIGHT!", 1, "Let there be night"), (f"{name}2", WRONG, 9, "")]
        table = pd.DataFrame(rows, columns=["utterance", "hypothesis", "score", "reference"])
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    arguments = [
        "rescore",
        model,
        "--dev",
        tmp_path / "dev.csv",
        "--test",
        tmp_path / "test.csv",
        "--out",
        out,
    ]
    assert lm(*arguments) == 1 and "--better lower" in capsys.readouterr().err
    assert lm(*arguments, "--better", "lower") == 0
    assert pd.read_csv(out / "results.csv").loc[1, ["first_best", "rescored"]].tolist() == [40, 10]
    chosen = pd.read_csv(out / "hypotheses.csv")
    assert jiwer.wer(chosen["reference"].tolist(), chosen["hypothesis"].tolist()) == 0.1


def test_inputs_are_never_written_over(corpus, folder, tmp_path, capsys):
    table = tmp_path / "results.csv"
    corpus.to_csv(table, index=False)
    before = table.read_bytes()
    for *arguments, message in [
        ("train", table, "--out", table, "would replace"),
        ("compare", table, "--out", tmp_path, "would replace"),
        ("score", "model.npz", table, "--out", table, "would replace"),
        ("compare", folder, "--out", folder / "results", "part of the corpus"),
        ("train", table, "--out", folder, "must name a file"),
    ]:
        assert lm(*arguments) == 1 and message in capsys.readouterr().err
    assert table.read_bytes() == before and not (folder / "results").exists()


def test_topics_need_no_labels(corpus, tmp_path):
    (tmp_path / "all.txt").write_text("\n".join(corpus["sentence"]))
    assert lm("train", tmp_path / "all.txt", "--topics", 2, "--out", tmp_path / "model", *SMALL) == 0
    assert KComponentModel.load(tmp_path / "model").domains == ["topic 1", "topic 2"]


def test_reproductions(corpus, tmp_path):
    settings = LMSettings(hidden=8, epochs=2)
    corpus.to_csv(tmp_path / "lm_libritts.tsv.gz", sep="\t", index=False)
    report = reproduce("lm-domains", data=tmp_path / "lm_libritts.tsv.gz", seeds=2, settings=settings)
    assert len(report.table) == 2 * 6 and (report.table["perplexity_standard_error"] > 0).all()

    with pytest.raises(FileNotFoundError, match="librispeech_espnet_10best"):
        reproduce("lm-rescoring", data=tmp_path)
    for name in ("dev_other", "test_other"):
        write_lists(tmp_path / "lists", name)
    with tarfile.open(tmp_path / "librispeech_espnet_10best.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "lists", ".")
    table = reproduce("lm-rescoring", data=tmp_path, settings=settings, topics=(2,), maxent=10_000).table
    assert table["test"].tolist() == [50] + [0] * (2 + 2 * 5)


class Brown:
    """Stands in for NLTK's lazy reader, and is missing until it is downloaded."""

    present = False

    def ensure_loaded(self):
        if not self.present:
            raise LookupError

    def categories(self):
        return ["news"]

    def fileids(self, domain):
        return ["ca01"]

    def sents(self, document):
        return [["The", "jury", "said", "."]]


def test_a_corpus_by_name_is_downloaded_once(monkeypatch):
    monkeypatch.setattr(nltk.corpus, "brown", reader := Brown())
    monkeypatch.setattr(nltk, "download", lambda name, quiet: False)
    with pytest.raises(OSError, match="could not download brown"):
        load_corpus("brown")
    monkeypatch.setattr(nltk, "download", lambda name, quiet: name == "brown")
    assert load_corpus("brown").to_numpy().tolist() == [["news", "ca01", "the jury said"]]
    reader.present = True
    monkeypatch.setattr(nltk, "download", None)
    assert len(load_corpus("brown")) == 1
