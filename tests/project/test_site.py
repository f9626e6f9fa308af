"""The built site, the audit's report, and the widgets in a live JupyterLab, as Chromium sees them."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit
from zipfile import ZipFile

import lessons
import nbformat
import pandas as pd
import pytest
from entries import entries
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect, sync_playwright

from curriculum_fa import explain

pytestmark = pytest.mark.browser
SITE = Path(__file__).parents[2] / "_docs"
EXPLAINED = {"pacing": 5, "forgetting": 2, "tails": 3, "noise": 2}  # And how many controls


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def address():
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def faults(page, address):
    """Console errors, failed requests and outside requests, which are stopped before they leave."""
    found = []

    def refuse(route):
        found.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(lambda url: not url.startswith(address), refuse)
    page.on("pageerror", lambda error: found.append(f"{page.url}: {error}"))
    page.on(
        "console", lambda message: message.type == "error" and found.append(f"{page.url}: {message.text}")
    )
    return found


class Links(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.ids = [], set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.ids.add(attributes.get("id"))
        self.links += [attributes[name] for name in ("href", "src") if attributes.get(name)]


def test_no_broken_link_and_no_heavy_page():
    pages = {path.resolve(): Links(path) for path in SITE.rglob("*.html")}
    assert len(pages) > 50 and max(path.stat().st_size for path in pages) < 5_000_000
    broken = []
    for path, parsed in pages.items():
        for link in map(urlsplit, parsed.links):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            missing_anchor = (
                link.fragment and target in pages and unquote(link.fragment) not in pages[target].ids
            )
            unrendered = target.suffix == ".ipynb" and target.parent.name != "notebooks"
            if not link.scheme and (not target.exists() or unrendered or missing_anchor):
                broken.append(f"{path.name}: {link.geturl()}")
    assert not broken


# Gives what is wrong with the page's layout, with its answers unfolded.
_LAYOUT = """async () => {
    const faults = [], all = query => [...document.querySelectorAll(query)];
    const settle = async () => { for (const _ of "123") await new Promise(requestAnimationFrame); };
    for (const answer of all(".callout-collapse")) answer.classList.add("show");
    if (all("main :is(table, img)").length) await settle();
    if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");

    for (const table of all("main table")) {
        const shown = table.checkVisibility() ? table : table.nextElementSibling;
        const name = `the table "${table.rows[0].textContent.trim().replace(/\\s+/g, " ").slice(0, 60)}"`;
        const values = [...table.querySelectorAll("tbody td")].map(cell => cell.textContent);
        if (!values.every(value => shown.textContent.includes(value.trim())))
            faults.push(`${name} loses a value`);
        for (let box = shown; box.tagName !== "MAIN"; box = box.parentElement)
            if (box.scrollWidth > box.clientWidth + 1) faults.push(`${name} is cut off`);
    }

    for (const figure of all("main :is(img, svg[role='img']):not(a *)")) {
        const alt = figure.alt ?? figure.ariaLabel, width = figure.getBoundingClientRect().width;
        if (!alt) faults.push(`${figure.getAttribute("src")?.slice(0, 80)} has no alt text`);
        if (figure.matches(".cfa-heat, .cfa-tiles *")) continue;  // A few pixels, already stretched
        // At its own size a plot's text is 14 pixels high. On a phone it is read enlarged.
        const own = figure.getAttribute("width") ?? figure.naturalWidth ?? 0;
        if (innerWidth > 1000 && width < 0.6 * own) faults.push(`"${alt}" is too small`);
        figure.dispatchEvent(new MouseEvent("click", {bubbles: true}));
        const large = document.querySelector("dialog[open] > :last-child");
        if (!(large?.getBoundingClientRect().width >= Math.max(1.2 * width, own)))
            faults.push(`"${alt}" does not enlarge`);
        large?.parentElement.click();
    }

    for (const panel of all(".cfa-frame > *")) {
        panel.scrollIntoView({block: "end", behavior: "instant"});
        const controls = panel.closest(".cfa-explainer").querySelector(".cfa-controls");
        const [above, below] = [controls, panel].map(each => each.getBoundingClientRect());
        const header = document.querySelector("#quarto-header:not(.headroom--unpinned)");
        const top = Math.max(0, header?.getBoundingClientRect().bottom ?? 0);
        if (above.top < top - 2 || above.bottom > below.top + 1 || below.bottom > innerHeight + 1)
            faults.push(`the controls and ${panel.outerHTML.slice(0, 60)} do not fit one screen`);
    }
    return [...new Set(faults)];
}"""


def test_every_page_loads_and_fits_a_laptop_and_a_phone(page, address, faults):
    for path in sorted(SITE.rglob("*.html")):
        name = path.relative_to(SITE).as_posix()
        page.goto(f"{address}/{name}")
        for width in sorted((390, 1280), key=lambda width: width != page.viewport_size["width"]):
            page.set_viewport_size({"width": width, "height": 660})
            faults += [f"{name} at {width}: {fault}" for fault in page.evaluate(_LAYOUT)]
    assert not faults


def test_a_card_puts_each_value_under_its_heading(page):
    rows = pd.MultiIndex.from_product([["digits"], ["plain", "auto"]], names=["data", "method"])
    columns = pd.MultiIndex.from_product([["accuracy", "time"], ["mean", "error"]])
    table = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], rows, columns).to_html()
    page.set_content(f'<main style="width: 100px">{table}</main>')
    page.add_script_tag(path=SITE / "site.js")
    card = page.locator(".cards dl").last
    assert dict(zip(*(card.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True)) == {
        "data": "digits",
        "method": "auto",
        "accuracy, mean": "5",
        "accuracy, error": "6",
        "time, mean": "7",
        "time, error": "8",
    }


def test_each_lesson_offers_its_notebook_and_leads_to_the_next(page, address, faults):
    page.goto(f"{address}/index.html")
    for path in lessons.NOTEBOOKS:
        page.locator(".nav-page-next a").click()
        cells = nbformat.read(path, 4).cells
        expect(page.locator("main h1")).to_have_text(cells[0].source.splitlines()[0].removeprefix("# "))
        expect(page.locator(".nav-page-previous a")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the notebook").click()
        assert download.value.suggested_filename == path.name
        assert nbformat.read(download.value.path(), 4).cells == lessons.for_students(path).cells
    with page.expect_download() as download:
        page.get_by_role("link", name="the wheel").click()
    assert "curriculum_fa/explain/explainer.py" in ZipFile(download.value.path()).namelist()
    assert download.value.suggested_filename in ZipFile(SITE / "lessons/handouts.zip").namelist()
    assert not faults


def test_search(page, address, faults):
    page.goto(f"{address}/index.html?showSearch=1")
    page.locator(".aa-Input").first.fill("catastrophic forgetting")
    expect(page.locator(".aa-Item a[href*='lessons/forgetting']").first).to_be_visible(timeout=60_000)
    assert not faults


# Types a query, and gives the links that the search then shows.
_SEARCH = """async query => {
    const input = document.querySelector(".aa-Input");
    input.value = query;
    input.dispatchEvent(new Event("input"));
    for (;;) {
        await new Promise(resolve => setTimeout(resolve, 5));
        const links = [...document.querySelectorAll(".aa-Item a[href*='?q=']")].map(a => new URL(a.href));
        if (links[0]?.searchParams.get("q") === query) return links.map(link => link.pathname + link.hash);
        if (document.querySelector(".quarto-search-no-results:not(.no-query)")) return [];
    }
}"""


def test_search_puts_each_entry_in_its_first_three_hits(page, address, faults):
    wanted = {name: f"/{entry.page}.html#{entry.anchor}" for name, entry in entries().items()}
    wanted["cfa.MovingNormal"] = wanted["MovingNormal"]
    wanted["MovingNormal.plot_schedule"] = wanted["MovingNormal"] + "-inherited"
    page.goto(f"{address}/api/overview.html?showSearch=1")
    for query, link in wanted.items():
        if link not in (hits := page.evaluate(_SEARCH, query)[:3]):
            faults.append(f"{query}: {hits}")
    assert not faults


@pytest.mark.parametrize("lesson", EXPLAINED)
def test_sliders_without_a_kernel(page, address, faults, lesson):
    page.goto(f"{address}/lessons/{lesson}.html")
    box = page.locator(".cfa-explainer").last  # The playground may come first, and has a test of its own
    frame, controls = box.locator(".cfa-frame"), box.locator(".cfa-controls :is(input, select)").all()
    assert len(controls) == EXPLAINED[lesson]
    for control in controls:
        before = frame.screenshot()
        control.press("End" if control.input_value() == "0" else "Home")
        assert frame.screenshot() != before
        assert frame.locator("img").evaluate_all(
            "images => images.every(image => image.naturalWidth && image.alt)"
        )
        control.press("End")  # So that no later control meets a Gaussian with both tails cut
    assert not faults


def test_the_frame_matches_the_controls_after_back(page, tmp_path):
    explain.schedules().save(tmp_path / "plans.html")
    (tmp_path / "other.html").write_text("Elsewhere")
    page.goto((tmp_path / "plans.html").as_uri())
    right, width, pace = page.locator("select").last, page.get_by_label("width"), page.get_by_label("pace")
    expect(pace).to_be_disabled()
    right.select_option(label="MovingNormal")
    width.press("Home")
    expect(pace).to_be_enabled()
    expect(page.locator("code").last).to_have_text("MovingNormal(scores, end=0.6, sigma=0.075, pace=1)")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    page.wait_for_timeout(500)  # A browser restores controls after the page has loaded
    assert (right.input_value(), width.input_value()) == ("1", "2")
    expect(page.locator("code").last).to_have_text("StaticNormal(scores, mu=0.25, sigma=0.3)")


def test_the_replay_plays_and_fits_a_phone(page, tmp_path):
    explain.playground().replay().save(tmp_path / "replay.html")
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((tmp_path / "replay.html").as_uri())
    plane, button = page.locator("svg").last, page.get_by_role("button")
    expect(plane).to_be_in_viewport(ratio=1)
    button.click()
    expect(plane).not_to_have_attribute("aria-label", re.compile("after 400 epochs"))
    expect(button).to_have_text("Play", timeout=60_000)
    expect(plane).to_have_attribute("aria-label", re.compile("after 400 epochs"))


@pytest.fixture
def lab(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = [
        f"--ServerApp.port={port}",
        "--ServerApp.ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--no-browser",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    folders = {name: str(tmp_path / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR")}
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"} | folders
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=env) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def run_notebook(page, lab, tmp_path, sources):
    "Run `sources` in JupyterLab. Returns a list that gains the page's errors and outside requests."
    cells = [nbformat.v4.new_code_cell(source) for source in ["'ready'", *sources]]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "live.ipynb")
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.route(
        lambda url: not url.startswith(lab), lambda route: errors.append(route.request.url) or route.abort()
    )
    page.set_viewport_size({"width": 1400, "height": 2200})
    page.goto(f"{lab}/lab/tree/live.ipynb?token=test")
    # JupyterLab shows an idle kernel while it is still connecting, and may lose a run that is asked for then.
    started = page.locator(".jp-CodeCell").first.locator(".jp-InputPrompt", has_text=re.compile(r"\d"))
    for _ in range(10):
        page.locator(".jp-Notebook-ExecutionIndicator[data-status='idle']").wait_for()
        page.wait_for_timeout(2000)
        page.get_by_role("menuitem", name="Run").click()
        page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()
        with suppress(BrowserTimeout):
            started.wait_for(timeout=10_000)
            break
    return errors


def test_sliders_in_jupyterlab(page, lab, tmp_path):
    calls = ["explain.forgetting(epochs=4, seeds=1)", "explain.tails(mus=[0.25, 0.75], epochs=1, seeds=1)"]
    errors = run_notebook(
        page, lab, tmp_path, [f"from curriculum_fa import explain\n{call}" for call in calls]
    )
    for number, sliders in enumerate((2, 3), start=1):
        cell = page.locator(".jp-CodeCell").nth(number)
        frame = cell.locator(".cfa-frame")
        frame.wait_for(timeout=120_000)
        expect(cell.locator(".noUi-handle")).to_have_count(sliders)
        for handle in cell.locator(".noUi-handle").all():
            before = frame.locator("img").first.get_attribute("src")
            handle.press("ArrowRight" if float(handle.get_attribute("aria-valuenow")) == 0 else "ArrowLeft")
            expect(frame.locator("img").first).not_to_have_attribute("src", before, timeout=60_000)
    assert not errors


def test_the_playground_trains_in_jupyterlab(page, lab, tmp_path):
    errors = run_notebook(page, lab, tmp_path, ["from curriculum_fa import explain\nexplain.playground()"])
    frame, buttons = page.locator(".cfa-frame"), page.locator(".widget-play button")
    expect(frame).to_contain_text("Epoch 0", timeout=120_000)
    buttons.first.click()
    expect(frame).to_contain_text(re.compile(r"Epoch \d{3}"), timeout=60_000)
    page.locator(".widget-dropdown select").select_option(label="AutoCurriculum")
    expect(frame).to_contain_text("Estimated noise", timeout=60_000)
    expect(frame).to_contain_text(re.compile(r"Epoch [2-9]\d\d"), timeout=60_000)
    buttons.filter(has=page.locator(".fa-stop")).click()
    expect(frame).to_contain_text("Epoch 0", timeout=60_000)
    assert not errors


MARKUP = "<img src=x onerror=alert(1)> $a_1$"
AUDITS = f"""
import numpy as np
import curriculum_fa as cfa

digits = cfa.load_data("digits")
labels = cfa.corrupt_arrays(digits.x, digits.y, "random", 0.2, seed=0).y
names = [{MARKUP!r}, *"123456789"]
dls = cfa.array_loaders(digits.x[:900], labels[:900], digits.x[900:], labels[900:], names)
images = cfa.audit_labels(dls, valid=True)
texts = cfa.audit_labels([f"{{names[0]}} digit{{y}} row {{row}}" for row, y in enumerate(digits.y)], labels)
"""


def test_the_review_widget_in_jupyterlab(page, lab, tmp_path):
    errors = run_notebook(
        page, lab, tmp_path, [f"{AUDITS}images.review('images.csv')", "texts.review('texts.csv')"]
    )
    images, texts = (page.locator(".jp-CodeCell").nth(number).locator(".jp-OutputArea") for number in (1, 2))
    expect(texts).to_contain_text(MARKUP, timeout=120_000)
    expect(images.locator("img")).to_have_js_property("naturalWidth", 8)
    for number, button in enumerate(["Use likelier", "Drop", "Keep"], start=1):
        images.get_by_role("button", name=button).click()
        expect(images).to_contain_text(f"Saved: {number} decisions")
    for label, answer in ("wolf", "Not saved: 'wolf' is no class"), ("7", "Saved: 4 decisions"):
        images.get_by_placeholder("Another label").fill(label)
        images.get_by_role("button", name="Use this").click()
        expect(images).to_contain_text(answer)
    sheet = pd.read_csv(tmp_path / "images.csv", dtype=str, keep_default_na=False)
    assert list(sheet["decision"][:5]) == [sheet["likelier_label"][0], "drop", "keep", "7", ""]
    assert not errors


def test_the_audit_report_needs_no_network_and_keeps_text_as_text(page, tmp_path):
    exec(AUDITS, audits := {})
    requests = []
    page.route(lambda url: not url.startswith("file:"), lambda route: requests.append(route) or route.abort())
    for name, pictures in ("images", 19), ("texts", 1):
        audits[name].report(tmp_path / "audit.html")
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto((tmp_path / "audit.html").as_uri())
        expect(page.locator(".opening")).to_contain_text(f"About {audits[name].noise_rate:.1%} of")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * pictures
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert not requests
