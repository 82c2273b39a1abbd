"""The file with which a homeserver's admin installs the application service. Pure."""

import json
import re
from hashlib import sha256

from sidekicks_matrix.settings import MatrixSettings

_WITHOUT_SERVICE = """\
First give the bridge a token for the service:
  1. Put a long random value in the variable MATRIX_SERVICE_TOKEN, in envFile: `openssl rand -hex 32` makes one.
  2. Add this under `matrix` in bridge.yaml:
       appservice: {token: "${MATRIX_SERVICE_TOKEN}"}
  3. Run this command again."""

_STEPS = """\
# Save this as sidekicks-service.yaml by the homeserver's configuration. Only the server may read it: it holds a secret.
# 1. Add to Synapse's homeserver.yaml:  app_service_config_files: [/etc/matrix-synapse/sidekicks-service.yaml]
# 2. Restart Synapse.
# 3. Run `sidekicks-bridge doctor`, and then start or restart the bridge.
"""


def registration(settings: MatrixSettings) -> str:
    """Return the file for this configuration, under its steps. Raise `ValueError` if it has no service."""
    if not (service := settings.appservice):
        raise ValueError(_WITHOUT_SERVICE)
    token = service.token.get_secret_value()
    return _STEPS + registration_file(token, service.prefix, settings.server_name, re.escape(settings.user))


def registration_file(token: str, prefix: str, server_name: str, bot_pattern: str) -> str:
    """Return the YAML. It is the same each time, so that printing it again changes nothing on the server."""
    # Synapse matches only the start of an id, so without $ example.org would cover example.org.net.
    agents = f"@{re.escape(prefix)}[^:]+:{re.escape(server_name)}$"
    values = {
        "id": f"sidekicks-{prefix}",
        "url": None,
        "as_token": token,
        "hs_token": _derived(token, "hs_token"),  # Required, though nothing is pushed to the bridge.
        "sender_localpart": prefix + _derived(token, "sender")[:32].rjust(33, "0"),  # No agent's name is that long.
        "rate_limited": False,
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in values.items()]
    # Exclusive, so that nobody else can register an agent's id and read its rooms.
    lines += ["namespaces:", "  users:", f"    - {{exclusive: true, regex: '{agents}'}}"]
    lines.append(f"    - {{exclusive: false, regex: {json.dumps(bot_pattern + '$')}}}")
    return "\n".join(lines) + "\n"


def _derived(token: str, use: str) -> str:
    return sha256(f"{use} {token}".encode()).hexdigest()
