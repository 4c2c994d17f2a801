"""A real browser. Without one the tests skip, unless CI=true."""

import os
import shutil
from typing import Any, NamedTuple

import pytest
from playwright.sync_api import Error, sync_playwright


class Opened(NamedTuple):
    page: Any
    faults: list  # Console messages, script errors, dialogs, and requests for anything but the file itself.


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip("Chromium is not installed: run `apt-get install chromium` or `playwright install chromium`.")
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser):
    context = browser.new_context(offline=True)

    def open_file(path, width=1200):
        page, faults = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", state="attached")
        return Opened(page, faults)

    yield open_file
    context.close()
