"""Pages in a real browser: `open_page(path)` gives a Playwright page, offline.

It is Chromium, or the Firefox whose path is in SCANRESCAN_FIREFOX. That needs Playwright 1.63,
since 1.66 sends a command that Firefox 157 does not know.
"""

import os
import shutil

import pytest

from tests.conftest import unavailable

# The first opens a page in a third of the time.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")
FIREFOX = os.environ.get("SCANRESCAN_FIREFOX")
chromium_only = pytest.mark.skipif(bool(FIREFOX), reason="Playwright cannot make Firefox do this")


@pytest.fixture(scope="module")
def browser():
    # Not one for the session: Playwright's event loop must not be running when other tests fork.
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if not (chromium or FIREFOX):
        unavailable("Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if FIREFOX:
            launched = playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)
        else:
            launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Fails the test if a page raises, opens a dialog, or asks for a remote or missing file."""
    contexts, faults = [], []

    def note_remote(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            faults.append(f"asked for {request.url}")

    def note_dialog(dialog):
        faults.append(f"opened a dialog: {dialog.message}")
        dialog.dismiss()

    def open_file(path, *, scripts=True):
        context = browser.new_context(
            offline=True, java_script_enabled=scripts, viewport={"width": 1280, "height": 900}
        )
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(f"raised {error}"))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", note_remote)
        page.on("dialog", note_dialog)
        page.goto(path.resolve().as_uri())
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert not faults


def downloaded(page, button):
    """The bytes that a click saves. Playwright sees no download in Firefox, so they are caught."""
    if not FIREFOX:
        with page.expect_download() as download:
            button.click()
        return download.value.path().read_bytes()
    page.evaluate(
        "() => { URL.createObjectURL = (blob) => ((window.saved = blob), 'javascript:'); }"
    )
    button.click()
    return bytes(page.evaluate("async () => [...await saved.bytes()]"))


def go_back(page):
    """Firefox restores a page from memory, with no load for Playwright to wait for."""
    if not FIREFOX:
        page.go_back()
        return
    page.evaluate("setTimeout(() => history.back())")
    page.wait_for_timeout(3000)


WIDTHS = (390, 768, 1280, 1920)
_LAYOUT_FAULTS = """() => {
    const faults = [], lines = [];
    if (document.documentElement.scrollWidth > innerWidth) faults.push("wider than the screen");
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode()); ) {
        const [text, owner] = [node.data.trim(), node.parentElement];
        const isShown = owner.checkVisibility({ visibilityProperty: true });
        if (!text || !isShown || owner.closest("option, title")) continue;
        const { a, b } = owner.getScreenCTM?.() ?? { a: 1, b: 0 };
        const size = parseFloat(getComputedStyle(owner).fontSize) * Math.hypot(a, b);
        if (size < 10.95) faults.push(`${size.toFixed(1)} px: ${text}`);
        // What scrolls or takes turns may lie over the rest.
        const layer = owner.closest(".scroll, .frame, nav");
        const range = new Range();
        range.selectNode(node);
        for (const box of range.getClientRects()) lines.push({ text, box, layer });
    }
    lines.sort((one, other) => one.box.top - other.box.top);
    lines.forEach(({ text, box, layer }, at) => {
        for (let next = at + 1; lines[next]?.box.top < box.bottom - 4; next++) {
            const other = lines[next].box;
            const shared = Math.min(box.right, other.right) - Math.max(box.left, other.left);
            if (shared > 1 && layer === lines[next].layer)
                faults.push(`${text} overlaps ${lines[next].text}`);
        }
    });
    return faults;
}"""


def layout_faults(page):
    """At each width: text under 11 px, text over other text, and a page that scrolls sideways."""
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        faults += [f"at {width} px, {fault}" for fault in page.evaluate(_LAYOUT_FAULTS)]
    return faults
