"""The public names: their docstrings, types and examples, and the pages that are made from them."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jedi
import nbformat
import pytest
import reference
import yaml
from entries import entries, markdown, signature

import curriculum_fa as cfa

ROOT = Path(__file__).parents[2]
API = {
    path.relative_to(ROOT / "nbs").with_suffix("").as_posix(): path
    for path in sorted((ROOT / "nbs/api").rglob("*.ipynb"))
    if ".ipynb_checkpoints" not in path.parts
}
WITH_EXAMPLES = [page for page, path in API.items() if "#| example" in path.read_text("utf-8")]
# These pass keyword arguments or saved state, whose values are of many types.
ANY = {
    "Curriculum(options)",
    "SamplingCallback.settings()",
    "SamplingCallback.state_dict()",
    "SamplingCallback.load_state_dict(state)",
    "SamplingCallback.migrate(values)",
}


def examples(page):
    return [cell.source for cell in nbformat.read(API[page], 4).cells if reference.is_example(cell)]


def docstring_faults(entry):
    if not entry.docstring:
        yield "has no docstring"
        return
    described, wanted = {name.lstrip("*") for name in entry.described}, set(entry.parameters)
    if "**options" in entry.described and "options" not in wanted and entry.name != "SamplingCallback":
        shared = set(inspect.signature(cfa.SamplingCallback).parameters)
        described = described - {"options"} | (
            shared if issubclass(entry.value, cfa.SamplingCallback) else set()
        )
    kinds = {section.kind.value: section.value for section in entry.sections}
    attributes = {name for item in kinds.get("attributes", []) for name in item.name.split(", ")}
    if missing := wanted - described - attributes:
        yield f"leaves out {sorted(missing)}"
    if unknown := described - wanted:
        yield f"has no parameter {sorted(unknown)}"
    if bare := [item.name for item in kinds.get("parameters", []) if not item.description]:
        yield f"says nothing of {bare}"
    if (
        callable(entry.value)
        and entry.returns not in ("", "None")
        and not kinds.keys() & {"returns", "yields"}
    ):
        yield "has no Returns"


def test_docstrings_cover_every_parameter_and_result():
    faults = [f"{name} {fault}" for name, entry in entries().items() for fault in docstring_faults(entry)]
    assert not faults, "\n".join(faults)


def test_no_any_in_a_public_signature():
    found = {
        f"{entry.name}({name})": kind
        for entry in entries().values()
        for name, kind in [
            *((name, entry.annotation(name)) for name in entry.parameters),
            ("", entry.returns),
        ]
        if re.search(r"\bAny\b", kind)
    }
    assert not {name: kind for name, kind in found.items() if name not in ANY}


def test_signatures_are_readable():
    for entry in entries().values():
        assert not re.search(r"_typing|__main__| at 0x|<factory>", markdown(entry)), entry.name
    assert re.fullmatch(
        r"cfa.MovingNormal\(\s*scores, start=[\d.]+, .*\*\*options\s*\)", signature(entries()["MovingNormal"])
    )
    assert "array - like" not in "".join(map(markdown, entries().values()))
    assert signature(entries()["Scores.reversed"]) == "Scores.reversed() -> Scores"


def test_a_member_has_one_entry_under_a_public_class():
    assert entries()["AutoCurriculum.suspects"].page == "api/callbacks/auto"  # Its base class is private
    assert "SamplingCallback.history" in entries() and "MovingNormal.history" not in entries()
    assert "history" in entries()["MovingNormal"].inherited["SamplingCallback"]


def test_a_page_shows_its_entries_and_examples_and_no_other_code():
    shown = set()
    for page, path in API.items():
        notebook = nbformat.read(path, 4)
        reference.prepare(notebook, page)
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        assert len(code) == len(examples(page)) and all(each.startswith("#| example") for each in code)
        for option in re.findall(r"^#\| (.+:.*)", "\n".join(code), re.MULTILINE):
            assert isinstance(yaml.safe_load(option), dict)  # Or Quarto would stop
        text = "\n".join(cell.source for cell in notebook.cells)
        assert not re.search(r"^#\| hide", text, re.MULTILINE)
        shown |= {(page, anchor) for anchor in re.findall(r"^###.* \{#(cfa-.+)\}$", text, re.MULTILINE)}
    assert shown == {(entry.page, entry.anchor) for entry in entries().values()}


def test_the_overview_lists_each_name_once():
    directives = map(reference.directive, nbformat.read(API["api/overview"], 4).cells)
    listed = [entry.name for words in directives for entry in reference.listed(words[1:])]
    assert sorted(listed) == sorted(name for name, entry in entries().items() if not entry.owner)


def test_the_sidebar_has_each_page_once_and_the_internal_ones_apart(tmp_path):
    def pages(item):
        return (
            [item] if isinstance(item, str) else [page for part in item["contents"] for page in pages(part)]
        )

    nbs = shutil.copytree(ROOT / "nbs", tmp_path / "nbs")
    reference.arrange_sidebar(nbs)
    api = yaml.safe_load((nbs / "_quarto.yml").read_text("utf-8"))["website"]["sidebar"]["contents"][-1]
    assert sorted(pages(api)) == sorted(f"{page}.ipynb" for page in API)
    internal = pages(api["contents"][-1])
    assert pages(api)[0] == "api/overview.ipynb" and "api/bridge/loader.ipynb" in internal
    assert not {f"{entry.page}.ipynb" for entry in entries().values()} & set(internal)


@pytest.mark.parametrize("text", ["`Scores`", "`cfa.Scores`", "`Scores([1, 2])`"])
def test_a_name_links_to_its_entry(text):
    linked = reference.linked(f"`a`, {text}.", "guides/scores")
    assert linked == f"`a`, [{text}](/api/core/scores.ipynb#cfa-Scores)."


@pytest.mark.parametrize(
    "text",
    ["[the `Scores`](a.ipynb)", "## `Scores`", "```\n`Scores`\n```", "`a`Scores`b`", "`draw`", "`tune`"],
)
def test_what_is_not_linked(text):
    assert reference.linked(text, "guides/command_line") == text


def test_every_public_page_has_an_example():
    assert {entry.page for entry in entries().values()} - set(WITH_EXAMPLES) == set()


@pytest.fixture(scope="session")
def fresh_process():
    command = [sys.executable, Path(__file__).with_name("fresh_process.py")]
    env = {**os.environ, "MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True
    ) as server:

        def run(script, code):
            script.write_text(code, "utf-8")
            print(script, file=server.stdin, flush=True)
            return int(server.stdout.readline()), script.with_suffix(".log").read_text("utf-8")[-3000:]

        yield run


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples_run_in_a_fresh_process(page, fresh_process, tmp_path):
    assert not re.search(r"^\s*(assert\b|test_\w+\()", "\n".join(examples(page)), re.MULTILINE)
    code = "\n".join(source for source in examples(page) if "#| eval: false" not in source)
    status, log = fresh_process(tmp_path / "example.py", code)
    assert status == 0, log


def test_a_fresh_process_keeps_nothing_of_the_last(fresh_process, tmp_path):
    assert fresh_process(tmp_path / "first.py", "import curriculum_fa")[0] == 0
    status, log = fresh_process(tmp_path / "second.py", "import sys; sys.modules['curriculum_fa']")
    assert status == 1 and "KeyError" in log


def test_importing_the_package_loads_no_torch():
    script = "import sys, curriculum_fa as cfa; cfa.Scores, dir(cfa); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_editor_completes_a_lazy_name():
    script = jedi.Script("import curriculum_fa as cfa\ncfa.Mov", project=jedi.Project(ROOT))
    assert {"Moving", "MovingNormal"} <= {completion.name for completion in script.complete()}


def test_mypy_sees_the_type_of_each_lazy_name(tmp_path):
    reveals = [f"reveal_type(cfa.{name})" for name in ("Scores([1.0]).reversed()", *cfa.__all__)]
    program = tmp_path / "program.py"
    program.write_text("\n".join(["import curriculum_fa as cfa", "cfa.StaticNormel", *reveals]))
    # From the top, so as to use the cache that `make lint` left.
    command = [sys.executable, "-m", "mypy", program]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    scores, *others = re.findall('Revealed type is "(.*)"', report)
    assert scores == "curriculum_fa.core.scores.Scores" and 'no attribute "StaticNormel"' in report
    assert len(others) == len(cfa.__all__) and all(kind.startswith(("def ", "Overload")) for kind in others)
    assert (ROOT / "curriculum_fa/py.typed").exists()
