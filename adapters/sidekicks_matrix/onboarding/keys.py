"""Compares the keys that the server lists for the bot with those in `keys.db`, which it only reads."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nio.crypto import OlmAccount

from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.port import Refused
from sidekicks_matrix.api import MatrixClient
from sidekicks_matrix.crypto import identity
from sidekicks_matrix.crypto.formats import is_signed
from sidekicks_matrix.crypto.store import FILE


async def examine_keys(client: MatrixClient, device: str, folder: Path, can_renew: bool, report: DoctorReport) -> None:
    """`can_renew` says whether the bridge can get itself a new device."""
    user = client.user_id
    keys = await identity.published(client)
    listed = keys.get("device_keys", {}).get(user, {}).get(device, {})
    master, signer = (
        next(iter(keys.get(use, {}).get(user, {}).get("keys", {}).values()), None)
        for use in ("master_keys", "self_signing_keys")
    )
    own_key, own_masters = _stored(folder / FILE, user, device)
    signed = bool(signer and is_signed(listed, user, signer, signer))
    if not listed:
        report.ok(f"The device {device} has no encryption keys yet. The bridge makes them when it starts.")
    elif listed.get("keys", {}).get(f"ed25519:{device}") == own_key:
        signature = ", which is cross-signed" if signed else ""
        report.ok(f"The bridge has the encryption keys of its device {device}{signature}.")
    else:
        text = f"The device {device} has encryption keys that are not in {folder / FILE}."
        if can_renew:
            report.warn(text, "Restore that file. Otherwise the next start makes a new device.")
        else:
            report.fail(text, "Give matrix.accessToken a token from a new login, or use matrix.password.")
    if master and master not in own_masters and not signed:
        text = "The account has a signing identity that the bridge did not make, so clients will warn about the bot."
        report.warn(text, "Stop the bridge and run `sidekicks-bridge reset-identity`.")


def _stored(path: Path, user: str, device: str) -> tuple[str | None, set[str]]:
    """Return the device's signing key, and the master keys of the identities that the bridge made."""
    try:
        if not path.exists():
            return None, set()
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            query = "SELECT account FROM accounts WHERE user_id = ? AND device_id = ?"
            pickle = db.execute(query, (user, device)).fetchone()
            masters = {row[0] for row in db.execute("SELECT master FROM identities WHERE user = ?", (user,))}
        return (OlmAccount.from_pickle(pickle[0]).identity_keys["ed25519"] if pickle else None), masters
    except (sqlite3.Error, OSError, ValueError) as error:
        raise Refused(f"{path} cannot be read: {error}.") from error
