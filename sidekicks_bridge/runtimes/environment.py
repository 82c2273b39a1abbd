"""Which of the bridge's variables a program gets."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from sidekicks_bridge.config.resolved import Config

OF_THE_MACHINE = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
BASE = (
    *OF_THE_MACHINE,
    *("HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TMP", "TEMP", "XDG_*_HOME", "XDG_*_DIRS", "XDG_RUNTIME_DIR"),
)


def offered(config: Config) -> dict[str, str]:
    """Return the bridge's variables, except those that hold one of its secrets."""
    return {name: value for name, value in config.environment.items() if value not in config.secrets}


def matching(variables: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    """Return the variables whose names match any of the shell-style patterns."""
    return {name: value for pattern in patterns for name, value in variables.items() if fnmatchcase(name, pattern)}
