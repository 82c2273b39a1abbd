"""The proxy and CA variables."""

import subprocess
import sys
from pathlib import Path

import pytest
from yarl import URL

from sidekicks_bridge.chat.http_session import proxy_for
from tests.interop.namespace import confined

PROXIES = {"https": "secure.test:3128", "http": "http://plain.test", "no": "inside.test, .corp.test,one.test:8448"}


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://chat.test", "http://secure.test:3128"),
        ("wss://chat.test", "http://secure.test:3128"),
        ("http://chat.test", "http://plain.test"),
        ("https://one.test", "http://secure.test:3128"),
        *((url, None) for url in ("https://one.test:8448", "wss://inside.test", "https://a.corp.test")),
        *((url, None) for url in ("http://localhost:8008", "https://127.0.0.1", "http://[::1]")),
    ],
)
def test_the_proxy_follows_the_scheme_and_no_proxy(url, proxy):
    assert proxy_for(URL(url), PROXIES) == (proxy and URL(proxy))


@pytest.mark.timeout(300)
def test_the_program_works_behind_a_proxy(tmp_path):
    tests = Path(__file__).with_name("behind_proxy.py")
    try:
        command = confined(
            [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/t", tests]
        )
    except SystemExit:
        pytest.skip("no network namespace can be made")
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    done = subprocess.run(command, cwd=tests.parents[2], env=env, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
