"""What a rater does on the review page."""

import pandas as pd

from bids_scanrescan.cli.app import main
from bids_scanrescan.io.tsv import read_table
from tests.browser import downloaded

REASON = '=HYPERLINK("x") <b>ü</b>'
_DRAWN = "byId('stage').ariaBusy === 'false'"


def volumes_in(output):
    return pd.concat(map(read_table, sorted(output.glob("sub-*/*_volumes.tsv"))), ignore_index=True)


def run_group(study, output, *options):
    assert main([str(word) for word in (study.dataset, output, "group", *options)]) == 0


def press(page, *keys):
    for key in keys:
        page.wait_for_function(_DRAWN)
        page.keyboard.press(key)
    page.wait_for_function(_DRAWN)


def sign(page, name="Ada"):
    if page.is_visible("#leave"):
        page.click("#leave")
    page.fill("#rater", name)
    page.keyboard.press("Enter")


def reopen(page, name="Ada"):
    page.reload()
    sign(page, name)


def choose_person(page, text):
    page.fill("#person", text)
    page.keyboard.press("Enter")


def save(page, path):
    path.write_bytes(downloaded(page, page.locator("#save")))
    return path


def load(page, path):
    """What the page says of the file."""
    page.evaluate("say()")
    page.set_input_files("#file", path)
    page.wait_for_function("/^Of |^That is not/.test(byId('message').textContent)")
    return page.inner_text("#message")


def rated(page):
    return int(page.inner_text("#progress").split("; ")[1].split()[0])
