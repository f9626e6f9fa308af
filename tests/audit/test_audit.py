"""`audit_labels` on each kind of data, and the way from its sheet back to the user's table."""

import os

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.data.block import CategoryBlock, DataBlock
from fastai.data.transforms import ColReader, IndexSplitter
from fastai.tabular.all import Categorify, FillMissing, Normalize, TabularDataLoaders
from fastai.text.all import BaseTokenizer, TextBlock
from fastai.vision.all import ImageDataLoaders, Learner
from PIL import Image
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import curriculum_fa as cfa
from curriculum_fa.cli import main

N, NAMES = 300, np.array(["café", "dog", "=owl"], dtype=object)
RNG = np.random.default_rng(0)
TRUTH, WRONG = RNG.permutation(N) % 3, np.arange(N) % 7 == 0
GIVEN = (TRUTH + WRONG * RNG.integers(1, 3, N)) % 3
X = 6 * np.eye(4)[TRUTH] + RNG.normal(size=(N, 4))
WORDS = [f"{topic}{number}" for topic in "abc" for number in range(12)]
TEXTS = [" ".join(RNG.choice(WORDS[12 * each : 12 * each + 12], 6, replace=False)) for each in TRUTH]
VALID = np.arange(N) >= 200


def table():
    return pd.DataFrame(X.round(3), 1000 + 3 * np.arange(N), list("abcd")).assign(kind=NAMES[GIVEN])


def check_found(audit, rows=slice(None)):
    wrong = WRONG[rows]
    assert audit.noise_status == "noisy" and audit.noise_rate == pytest.approx(wrong.mean(), abs=0.04)
    assert wrong[audit.suspects(wrong.sum()).index].mean() >= 0.9


def decide(path, decisions, **options):
    "Fill in a sheet's first decisions, or by a function of the sheet, and save it upside down."
    sheet = pd.read_csv(path, dtype={"decision": object})
    decisions = list(decisions(sheet) if callable(decisions) else decisions)
    sheet.loc[: len(decisions) - 1, "decision"] = decisions
    sheet[::-1].to_csv(path, index=False, **options)
    return sheet


def accept(sheet):
    return sheet["likelier_label"].where(sheet["chance_wrong"] > 0.5, "keep")


@pytest.fixture
def sheet(tmp_path):
    cfa.audit_labels(table(), "kind").save_sheet(tmp_path / "review.csv")
    return tmp_path / "review.csv"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    files = [f"{'valid' if VALID[row] else 'train'}/{NAMES[GIVEN[row]]}/{row}.png" for row in range(N)]
    for file, colour in zip(files, np.clip(60 + 15 * X[:, :3], 0, 255), strict=True):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        pixels = colour + RNG.integers(-30, 30, (8, 8, 1))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / file)
    return folder, pd.DataFrame({"name": files, "kind": NAMES[GIVEN], "valid": VALID})


@pytest.mark.parametrize(
    "data", [X, sparse.csr_array(X), torch.tensor(X), table().drop(columns="kind"), TEXTS]
)
def test_features_of_any_kind(data):
    audit = cfa.audit_labels(data, NAMES[GIVEN])
    check_found(audit)
    assert np.mean(audit.targets == NAMES[TRUTH]) > 0.98


def test_own_probabilities():
    probabilities = cross_val_predict(LogisticRegression(), X, GIVEN, method="predict_proba")
    check_found(cfa.audit_labels(cfa.Scores.from_probabilities(probabilities, GIVEN)))


def test_validation_labels_have_no_say_in_the_training_audit():
    audit = cfa.audit_labels(X, GIVEN, valid=VALID)
    check_found(audit.valid, VALID)
    alone = cfa.audit_labels(X[~VALID], GIVEN[~VALID])
    pd.testing.assert_frame_equal(audit.suspects(), alone.suspects())
    assert np.array_equal(audit.weights, alone.weights) and np.array_equal(audit.targets, alone.targets)
    assert cfa.audit_labels(X, np.where(VALID, TRUTH, GIVEN), valid=VALID).valid.suspects().empty


def test_a_group_does_not_vouch_for_itself():
    groups = np.arange(N).repeat(5)
    x = np.hstack([X, RNG.normal(size=(N, 30))])[groups] + RNG.normal(0, 0.01, (5 * N, 34))
    assert cfa.audit_labels(x, GIVEN[groups]).noise_rate < 0.05
    check_found(cfa.audit_labels(x, GIVEN[groups], groups=groups), groups)


def test_an_inconclusive_audit_ranks_and_does_not_judge(tmp_path):
    audit = cfa.audit_labels(X[:, 3:], GIVEN)
    audit.save_sheet(tmp_path / "review.csv")
    audit.report(tmp_path / "audit.html")
    saved = pd.read_csv(tmp_path / "review.csv")
    assert len(saved) == 50 and saved["chance_wrong"].isna().all() and np.array_equal(audit.targets, GIVEN)
    assert "Inconclusive" in (tmp_path / "audit.html").read_text("utf-8")


def test_a_sorted_and_filtered_sheet_corrects_a_shuffled_table(sheet):
    items = decide(sheet, ["DROP", " Keep", "Café", "=owl"], sep=";", decimal=",")["item"]
    lines = sheet.read_text("utf-8").splitlines()
    sheet.write_text("\r\n".join(["Reviewed on Monday", "", lines[0], *lines[-6:], "", "Done"]), "utf-8")
    expected = table().drop(items[0])
    expected.loc[items[2:4], "kind"] = ["café", "=owl"]
    shuffled = table().sample(frac=1, random_state=0).astype({"kind": "category"})
    corrected = cfa.apply_corrections(shuffled, sheet, "kind").sort_index()
    pd.testing.assert_frame_equal(corrected, expected.astype({"kind": "category"}))


@pytest.mark.parametrize(
    ("change", "decision", "message"),
    [
        (lambda frame: frame, "wolf", "row 51: 'wolf' is no class"),
        (lambda frame: frame.reset_index(drop=True), "drop", "row 2: .* is not in the table"),
        (lambda frame: frame.assign(a=0.5, b=0.5), "drop", "row 2: .* other cells"),
        (lambda frame: frame.assign(kind=np.roll(frame["kind"], 1)), "drop", r"row \d: .* another label"),
        (lambda frame: pd.concat([frame, frame]), "drop", "row 2: .* several rows"),
        (lambda frame: frame[["kind"]], "drop", "a column that this table lacks"),
    ],
)
def test_what_apply_refuses(sheet, change, decision, message):
    decide(sheet, [decision])
    with pytest.raises(ValueError, match=message):
        cfa.apply_corrections(change(table()), sheet, "kind")


def test_a_later_format_is_refused(sheet):
    sheet.write_text(sheet.read_text("utf-8").replace("v1c-", "v2c-"), "utf-8")
    with pytest.raises(ValueError, match="upgrade"):
        cfa.apply_corrections(table(), sheet, "kind")


def test_neither_data_nor_decisions_are_overwritten(sheet):
    audit, data = cfa.audit_labels(table(), "kind"), sheet.with_name("data.csv")
    audit.save_sheet(sheet, 5)
    decide(sheet, ["keep"])
    table().to_csv(data)
    before = sheet.read_bytes(), data.read_bytes()
    for write, path in (
        (audit.save_sheet, sheet),
        (audit.save_sheet, data),
        (audit.report, data),
        (audit.review, data),
    ):
        with pytest.raises((FileExistsError, ValueError), match=path.name):
            write(path)
    assert before == (sheet.read_bytes(), data.read_bytes())


@pytest.mark.parametrize("form", ["columns", "joined", "lists"])
def test_several_labels(form, tmp_path):
    def labelled(codes):
        tags = [[["sea"], ["sea", "sky"], []][code] for code in codes]
        columns = {name: [int(name in each) for each in tags] for name in ("sea", "sky")}
        forms = {"columns": columns, "joined": {"tags": list(map(" ".join, tags))}, "lists": {"tags": tags}}
        return table().drop(columns="kind").assign(**forms[form])

    column, options = (
        ["sea", "sky"] if form == "columns" else "tags",
        {"label_delim": " "} if form == "joined" else {},
    )
    audit = cfa.audit_labels(labelled(GIVEN), column, **options)
    assert list(audit.noise_by_class.index) == ["sea", "sky"]
    pairs = zip(audit.targets.tolist(), labelled(TRUTH)[column].to_numpy().tolist(), strict=True)
    assert np.mean([found == true for found, true in pairs]) > 0.98
    audit.save_sheet(tmp_path / "review.csv")
    audit.report(tmp_path / "audit.html")
    decide(tmp_path / "review.csv", accept)
    corrected = cfa.apply_corrections(labelled(GIVEN), tmp_path / "review.csv", column, **options)
    assert corrected.dtypes.equals(labelled(TRUTH).dtypes)
    assert (corrected.map(str) == labelled(TRUTH).map(str)).all(axis=1).mean() > 0.98


def test_quantities(tmp_path):
    prices = table().drop(columns="kind").assign(price=(10 * X[:, 0] - 20 + 300 * WRONG).round().astype(int))
    audit = cfa.audit_labels(prices, "price", regression=True)
    check_found(audit)
    assert audit.weights[WRONG].max() < 0.1 and np.array_equal(audit.targets, prices["price"])
    audit.save_sheet(tmp_path / "review.csv")
    audit.report(tmp_path / "audit.html")
    items = decide(tmp_path / "review.csv", ["-2,5"])["item"]
    changes = prices.compare(cfa.apply_corrections(prices, tmp_path / "review.csv", "price"))
    assert changes["price", "other"].to_dict() == {items[0]: -2.5}


def corrected_share(audit, frame, path, column="kind"):
    audit.save_sheet(path / "review.csv")
    audit.report(path / "audit.html")
    decide(path / "review.csv", accept)
    return np.mean(cfa.apply_corrections(frame, path / "review.csv", column)[column] == NAMES[TRUTH])


@pytest.mark.parametrize("source", ["table", "folder"])
def test_image_loaders(photos, source, tmp_path):
    folder, frame = photos
    if source == "table":
        dls = ImageDataLoaders.from_df(frame, folder, valid_col="valid", num_workers=0)
    else:
        dls = ImageDataLoaders.from_folder(folder, num_workers=0)
    audit = cfa.audit_labels(dls, valid=True)
    assert all(map(os.path.isfile, audit.valid.suspects()["file" if source == "table" else "item"]))
    assert audit.targets.dtype.kind == "i" and len(audit.targets) == len(dls.train_ds)
    assert corrected_share(audit, frame, tmp_path) > 0.97


def test_the_cleaner_finds_the_files_of_a_table(photos, monkeypatch):
    monkeypatch.setattr("builtins.display", print, raising=False)  # As IPython provides
    folder, frame = photos
    dls = ImageDataLoaders.from_df(frame, folder, valid_col="valid", num_workers=0)
    learn = Learner(dls, torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3)))
    learn.fit(1, cbs=(cb := cfa.AutoCurriculum()))
    assert list(cb.cleaner(3).fns) == [folder / name for name in frame["name"][cb.suspects(3)["item"]]]


def test_multi_label_loaders_show_their_vocab(photos):
    folder, frame = photos
    tagged = frame.assign(kind=np.array(["sea", "sea sky", "sun"])[GIVEN])
    dls = ImageDataLoaders.from_df(tagged, folder, valid_col="valid", label_delim=" ", num_workers=0)
    learn = Learner(dls, torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(192, 3)))
    learn.fit(1, cbs=(cb := cfa.AutoCurriculum()))
    for found in cb, cfa.audit_labels(dls):
        suspects = found.suspects(5)
        assert list(found.noise_by_class.index) == ["sea", "sky", "sun"]
        assert list(suspects["label"]) == list(tagged["kind"][suspects["item"]].str.split())


def test_tabular_loaders(tmp_path):
    frame = table().assign(
        town=RNG.choice(["Oslo", "Lyon"], N), d=np.where(TRUTH + X[:, 3] > 3, np.nan, X[:, 3])
    )
    options = dict(cat_names=["town"], cont_names=list("abcd"), valid_idx=list(range(200, N)))
    dls = TabularDataLoaders.from_df(
        frame, y_names="kind", procs=[Categorify, FillMissing, Normalize], **options
    )
    before = dls.train_ds.items.copy()
    audit = cfa.audit_labels(dls, valid=True)
    pd.testing.assert_frame_equal(dls.train_ds.items, before)
    worst = audit.suspects().iloc[0]
    assert worst["content"].startswith(f"town: {frame['town'][worst['item']]}")
    assert corrected_share(audit, frame, tmp_path) > 0.97


def test_text_loaders(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "kind": NAMES[GIVEN]})
    blocks = TextBlock.from_df("text", tok=BaseTokenizer(), n_workers=0), CategoryBlock
    block = DataBlock(
        blocks, get_x=ColReader("text"), get_y=ColReader("kind"), splitter=IndexSplitter(range(200, N))
    )
    audit = cfa.audit_labels(block.dataloaders(frame, num_workers=0), valid=True)
    assert list(audit.suspects()["content"]) == list(frame["text"][audit.suspects()["item"]])
    assert corrected_share(audit, frame, tmp_path) > 0.97


def test_array_and_torch_loaders(tmp_path):
    dls = cfa.array_loaders(X[~VALID], GIVEN[~VALID], X[VALID], GIVEN[VALID], list(NAMES))
    audit = cfa.audit_labels(dls, valid=True)
    assert corrected_share(audit, audit.to_frame(), tmp_path, "label") > 0.97
    dataset = torch.utils.data.TensorDataset(torch.tensor(X).float(), torch.tensor(GIVEN))
    check_found(cfa.audit_labels(torch.utils.data.DataLoader(dataset, 64, shuffle=True)))


def test_the_widget_saves_each_decision_and_resumes(sheet):
    audit = cfa.audit_labels(table(), "kind")
    review = audit.review(sheet)
    for button in "Use likelier", "Skip", "Drop":
        review.buttons[button].click()
    review.other.value = "wolf"
    review.buttons["Use this"].click()
    assert "no class" in review.problem.value and review.place == 3
    saved = pd.read_csv(sheet).fillna("")
    assert list(saved["decision"][:4]) == [saved["likelier_label"][0], "", "drop", ""]
    assert audit.review(sheet).place == 1 and len(cfa.apply_corrections(table(), sheet, "kind")) == N - 1
    with pytest.raises(ValueError, match="row 2: this example is from other data"):
        cfa.audit_labels(X, GIVEN).review(sheet)


def test_two_commands_correct_a_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table().to_csv("pets.csv", sep=";", index_label="pet_id")
    assert main(["audit", "pets.csv", "--target", "kind"]) == 0
    *lines, command = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    decide("results/review.csv", accept)
    assert main(command.split()[1:]) == 0
    expected = table().assign(kind=NAMES[TRUTH]).to_csv(sep=";", index_label="pet_id", lineterminator="\n")
    assert (tmp_path / "corrected.csv").read_text("utf-8") == expected
    assert main(command.split()[1:]) == main(["audit", "pets.csv", "--target", "kind"]) == 1
    errors = capsys.readouterr().err
    assert "corrected.csv exists" in errors and "holds 50 decisions" in errors


def test_two_commands_correct_a_folder(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, frame = photos
    assert main(["audit", str(folder), "--teacher", "none"]) == 0
    dropped = decide("results/review.csv", lambda sheet: ["drop", *accept(sheet)[1:]])["item"][0]
    assert main(["apply", str(folder), "results/review.csv"]) == 0
    labels = pd.read_csv("corrected.csv", index_col="file")["label"].str.lstrip("'")
    truth = pd.Series(NAMES[TRUTH], frame["name"]).drop(dropped)
    assert set(labels.index) == set(truth.index) and np.mean(labels[truth.index] == truth) > 0.97


@pytest.mark.slow
def test_the_downloaded_teachers():
    images = np.clip(60 + 15 * X[:, None, None, :3], 0, 255).astype(np.uint8).repeat(16, 1).repeat(16, 2)
    check_found(cfa.audit_labels(cfa.array_loaders(images, GIVEN, images[:2], GIVEN[:2]), size=56))
    pytest.importorskip("sentence_transformers")
    check_found(cfa.audit_labels(TEXTS, GIVEN, teacher="sentence-transformers/all-MiniLM-L6-v2"))
