"""The public classes, functions, methods and properties, and the Markdown of each one's entry."""

import inspect
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path

import griffe
from fastai.callback.core import event

import curriculum_fa
from curriculum_fa import explain

_WIDTH = 76  # Of a signature, in characters
_FRAMEWORK_HOOKS = {*dir(event), "encodes"}  # fastai calls these: listed only where a class describes them


@cache
def _package() -> griffe.Module:
    return griffe.load("curriculum_fa", search_paths=[Path(curriculum_fa.__file__).parents[1]])


@dataclass
class Entry:
    """Types and docstrings are read from the source, where they are short; defaults from the live object."""

    name: str  # As it is written after `cfa.`, such as "Scores.save" or "explain.tails"
    value: object
    source: griffe.Object
    docstring: str
    members: list["Entry"] = field(default_factory=list)
    inherited: dict[str, list[str]] = field(default_factory=dict)  # Members, by the class that has the entry
    owner: "Entry | None" = None

    @property
    def module(self) -> str:
        """The module on whose page the entry stands."""
        return (self.owner or self).source.module.path.removeprefix("curriculum_fa.")

    @property
    def anchor(self) -> str:
        return "cfa-" + self.name.replace(".", "-")  # The prefix keeps it apart from the headings' anchors

    @property
    def page(self) -> str:
        return "api/" + self.module.replace(".", "/")

    @property
    def link(self) -> str:
        return f"/{self.page}.ipynb#{self.anchor}"

    @property
    def summary(self) -> str:
        return " ".join(self.docstring.split("\n\n")[0].split())

    @cached_property
    def sections(self) -> list[griffe.DocstringSection]:
        # Tied to its object, a docstring would have a type such as "array-like" read as a subtraction.
        return griffe.Docstring(self.docstring).parse("numpy", warnings=False) if self.docstring else []

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        if not callable(self.value):
            return {}
        parameters = inspect.signature(self.value).parameters
        return {name: parameter for name, parameter in parameters.items() if name != "self"}

    @cached_property
    def described(self) -> list[str]:
        """The parameters that the docstring lists."""
        sections = (section for section in self.sections if section.kind.value == "parameters")
        return [item.name for section in sections for item in section.value]

    def annotation(self, name: str) -> str:
        """The type of a parameter or an attribute."""
        name, source = name.lstrip("*"), self.source
        if not source.is_attribute and name in source.parameters:
            return str(source.parameters[name].annotation or "")
        return str(getattr(source.all_members.get(name), "annotation", None) or "")

    @property
    def returns(self) -> str:
        return "" if self.source.is_class else str(self.source.annotation or "")


def _source_of(value) -> griffe.Object:
    return _package()[f"{value.__module__}.{value.__qualname__}".removeprefix("curriculum_fa.")]


def _docstring(source: griffe.Object) -> str:
    return source.docstring.value if source.docstring else ""


def _add_members(entry: Entry, public: dict[type, str]) -> None:
    """A member's entry stands under the most general public class that has it with the same docstring."""
    ours = [base for base in entry.value.__mro__ if base.__module__.startswith("curriculum_fa.")]
    names = dict.fromkeys(name for base in ours for name in vars(base) if not name.startswith("_"))
    for name in names:
        value = getattr(entry.value, name)
        is_method = inspect.isroutine(value) and callable(value)
        if name in entry.parameters or not (is_method or isinstance(value, property | cached_property)):
            continue
        sources = {base: _source_of(base).members[name] for base in ours if name in vars(base)}
        nearest = next(iter(sources))
        author = next((base for base in sources if sources[base].docstring), nearest)
        docstring = _docstring(sources[author])
        if name in _FRAMEWORK_HOOKS and not (docstring and author is entry.value):
            continue
        home = [base for base in ours if base in public and issubclass(base, author)][-1]
        if home is entry.value:
            entry.members.append(
                Entry(f"{entry.name}.{name}", value, sources[nearest], docstring, owner=entry)
            )
        else:
            entry.inherited.setdefault(public[home], []).append(name)


@cache
def entries() -> dict[str, Entry]:
    """Every entry, by its name."""
    values = {name: getattr(curriculum_fa, name) for name in curriculum_fa.__all__}
    values |= {f"explain.{name}": getattr(explain, name) for name in explain.__all__}
    public = {value: name for name, value in values.items() if inspect.isclass(value)}
    found = {}
    for name, value in values.items():
        entry = Entry(name, value, _source_of(value), _docstring(_source_of(value)))
        if value in public:
            _add_members(entry, public)
        found |= {each.name: each for each in (entry, *entry.members)}
    return found


def _default(parameter: inspect.Parameter) -> str:
    text = getattr(parameter.default, "__name__", None) or repr(parameter.default)
    return text.replace("<factory>", "...")  # A dataclass makes that default anew for each instance


def signature(entry: Entry) -> str:
    """The call, without types. What the docstring sums up as `**options` is shown so."""
    name = entry.name if entry.owner or "." in entry.name else f"cfa.{entry.name}"
    if not callable(entry.value):
        return f"{name}: {entry.returns}"
    summed_up = "**options" in entry.described and "options" not in entry.parameters
    parts, starred = [], False
    for each in entry.parameters.values():
        if summed_up and each.kind is each.KEYWORD_ONLY and each.name not in entry.described:
            continue
        if each.kind is each.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred = each.kind >= each.VAR_POSITIONAL
        bare = str(each.replace(annotation=each.empty, default=each.empty))
        parts.append(bare if each.default is each.empty else f"{bare}={_default(each)}")
    arguments = ", ".join(parts + ["**options"] * summed_up)
    end = f") -> {entry.returns}" if entry.returns not in ("", "None") else ")"
    if len(line := f"{name}({arguments}{end}") <= _WIDTH or not arguments:
        return line
    lines = textwrap.wrap(arguments, _WIDTH - 4, break_long_words=False, break_on_hyphens=False)
    return "\n    ".join([f"{name}(", *lines]) + f"\n{end}"


def _definitions(entry: Entry, section: griffe.DocstringSection) -> Iterator[str]:
    """A section's items, as a definition list. Those that share a description stay together."""
    is_parameters = section.kind.value == "parameters"
    for description, (first, *others) in groupby(section.value, lambda item: item.description):
        names = [name for item in (first, *others) if (name := getattr(item, "name", ""))]
        kind = str(first.annotation or entry.annotation(names[0] if names else ""))
        notes = [f"`{kind}`"] if kind not in ("", "Any") else []
        parameters = [entry.parameters[name] for name in names if is_parameters and name in entry.parameters]
        if defaults := [f"`{_default(each)}`" for each in parameters if each.default is not each.empty]:
            notes.append("default " + ", ".join(dict.fromkeys(defaults)))
        term = ", ".join(f"**{name.replace('*', '&ast;')}**" for name in names)
        yield f"{term} [{', '.join(notes)}]{{.type}}".lstrip()
        yield ":   " + textwrap.indent(description, "    ").lstrip()


def _body(entry: Entry) -> Iterator[str]:
    for section in entry.sections:
        kind = section.kind.value
        if kind == "text":
            yield section.value
            continue
        yield f"[{section.title or kind.capitalize()}]{{.rubric}}"
        if kind == "admonition":  # Notes, References, See Also
            yield section.value.description
        elif kind == "examples":
            yield from (text if part == "text" else f"```python\n{text}\n```" for part, text in section.value)
        else:
            yield from _definitions(entry, section)


def markdown(entry: Entry) -> str:
    """The entry, with those of its members."""
    heading = f"#### {entry.name.rpartition('.')[2]}" if entry.owner else f"### {entry.name}"
    blocks = [f"{heading} {{#{entry.anchor}}}", f"```python\n{signature(entry)}\n```", *_body(entry)]
    if entry.inherited:
        blocks.append(f"::: {{#{entry.anchor}-inherited .inherited}}")
        for base, names in entry.inherited.items():
            links = (f"[`{name}`]({entries()[f'{base}.{name}'].link})" for name in sorted(names))
            blocks.append(f"Inherited from `{base}`: {', '.join(links)}.")
        blocks.append(":::")
    blocks += map(markdown, entry.members)
    return "\n\n".join(blocks if entry.owner else [":::: entry", *blocks, "::::"])
