import shutil

import pytest
from playwright.async_api import async_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="session")
async def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.fail("These tests need Chromium: install the package chromium.")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=[*QUIET, ONLY_LOOPBACK])
        yield browser
        await browser.close()
