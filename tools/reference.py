"""Makes the site's reference from the notebooks in nbs/api/: its pages, links, sidebar and search index."""

import ast
import json
import re
from html import escape
from pathlib import Path

import nbformat
import yaml
from entries import Entry, entries, markdown, signature

# A backticked name is linked, unless it stands in a code block, a heading or a link.
_LINKABLE = re.compile(
    r"(?s:^ *```.*?^ *```)|^#.*|\[(?:`[^`\n]*`|[^]`\n])*\]\([^)]*\)"
    r"|`(?:cfa\.)?(?P<name>[\w.]+)(?:\([^`\n]*\))?`|`[^`\n]*`",
    re.MULTILINE,
)
_BARE_ALT = re.compile(r"(?<=^#\| fig-alt: )[^\"'[].*", re.MULTILINE)
_ABOUT_COMMANDS = ("guides/command_line", "api/cli/")  # There, `compare` is not the function


def directive(cell) -> list[str]:
    """The words after the `#|` that starts `cell`."""
    return cell.source.partition("\n")[0].split()[1:] if cell.source.startswith("#| ") else []


def is_example(cell) -> bool:
    return directive(cell) == ["example"]


def linked(text: str, page: str) -> str:
    """`text`, with each public name in backticks linked to its entry."""
    members = {entry.source.name for entry in entries().values() if entry.owner}

    def link(match: re.Match) -> str:
        name = match["name"]
        if name not in entries():
            return match[0]
        # A bare `draw` may as well be the method.
        unclear = match[0] == f"`{name}`" and name.islower() and page.startswith(_ABOUT_COMMANDS)
        unclear |= name in members and not match[0].startswith("`cfa.")
        return match[0] if unclear else f"[{match[0]}]({entries()[name].link})"

    return _LINKABLE.sub(link, text)


def listed(modules: list[str]) -> list[Entry]:
    """The public names of these modules or folders, in the order of their source."""
    tops = sorted((each for each in entries().values() if not each.owner), key=lambda e: e.source.lineno)
    tops.sort(key=lambda entry: entry.module)
    return [entry for module in modules for entry in tops if f"{entry.module}.".startswith(f"{module}.")]


def _in_place_of(cell, public: dict[str, Entry]) -> str:
    """The Markdown that stands for a code cell, on a page that defines the names in `public`."""
    kind, *modules = directive(cell) or [""]
    if kind == "names":
        rows = (f"[`{entry.name}`]({entry.link})\n:   {entry.summary}" for entry in listed(modules))
        return "\n\n".join(["::: names", *rows, ":::"])
    if kind != "export":
        return ""
    nodes = [node for node in ast.parse(cell.source).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    if public:
        return "\n\n".join(markdown(public[node.name]) for node in nodes if node.name in public)
    summaries = {node.name: ast.get_docstring(node) for node in nodes if not node.name.startswith("_")}
    return "\n\n".join(f"`{name}`\n:   {text.splitlines()[0]}" for name, text in summaries.items() if text)


def _public_on(page: str) -> dict[str, Entry]:
    return {
        entry.source.name: entry for entry in entries().values() if entry.page == page and not entry.owner
    }


def prepare(notebook, page: str) -> None:
    """Turn `notebook` into what the site shows at `page`, such as "api/core/scores"."""
    title, *cells = notebook.cells
    if page.startswith("api/"):
        public = _public_on(page)
        for index, cell in enumerate(cells):
            if cell.cell_type == "code" and not is_example(cell):
                cells[index] = nbformat.v4.new_markdown_cell(_in_place_of(cell, public), id=cell.id)
        cells = [cell for cell in cells if cell.source and directive(cell) != ["hide"]]
    for cell in cells:
        if cell.cell_type == "code":  # Quarto reads options as YAML, where a sentence's colon is an error
            cell.source = _BARE_ALT.sub(lambda match: json.dumps(match[0], ensure_ascii=False), cell.source)
        elif page != "index":  # It is also the README, which has no entries to link to
            cell.source = linked(cell.source, page)
    notebook.cells = [title, *cells]


def arrange_sidebar(nbs: Path) -> None:
    """Of the pages that a pattern in the API section matches, move those with no public name to its end."""
    settings = yaml.safe_load((nbs / "_quarto.yml").read_text("utf-8"))
    api = settings["website"]["sidebar"]["contents"][-1]["contents"]
    internal = []
    for section in [item for item in api if "section" in item]:
        *named, pattern = section["contents"]
        paths = sorted(path.relative_to(nbs).as_posix() for path in nbs.glob(pattern))
        paths = [path for path in paths if path not in (*named, *api)]
        public = [path for path in paths if _public_on(path.removesuffix(".ipynb"))]
        section["contents"] = named + public
        internal.append({**section, "contents": [path for path in paths if path not in public]})
        if not section["contents"]:
            api.remove(section)
    api.append({"section": "Internal modules", "contents": [each for each in internal if each["contents"]]})
    (nbs / "_quarto.yml").write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")


def index_entries(site: Path) -> None:
    """Give each entry a record of its own in the search index. Quarto makes one for each `##` at most."""
    records = json.loads((site / "search.json").read_text("utf-8"))
    for record in records:
        # The search shows one hit for a page, and would prefer a record with no anchor to a better match.
        if _public_on(record["href"].removesuffix(".html")):
            record["href"] += "#title-block-header"

    def add(title: str, href: str, text: str) -> None:
        records.append({"objectID": href, "href": href, "title": title, "section": "", "text": escape(text)})

    for entry in entries().values():
        href, call = f"{entry.page}.html#{entry.anchor}", signature(entry).partition("(")[0]
        add(entry.name, href, f"{call}: {entry.summary.replace('`', '')}")
        if inherited := [f"{entry.name}.{name}" for names in entry.inherited.values() for name in names]:
            add("Inherited methods and properties", f"{href}-inherited", ", ".join(sorted(inherited)))
    (site / "search.json").write_text(json.dumps(records), "utf-8")
