"""Restores from a backup only those keys that are safe to use again, and discards the device's own."""

import shutil
from contextlib import closing

from sidekicks_bridge.chat.port import Host, Refused, Unavailable
from sidekicks_matrix.crypto.database import is_outdated
from sidekicks_matrix.crypto.store import FAILURES, FILE, KeyStore


def discard_restored_devices(host: Host) -> None:
    """Delete all devices after the state was restored: an Olm ratchet that has fallen back would use a key twice.

    The signing identity stays, so that the next device is trusted, and so do the room keys, which only decrypt.
    """
    folder = host.folder
    restored = folder / "restored"
    if is_outdated(folder / FILE, host):
        restored.mkdir(mode=0o700, exist_ok=True)
    if not restored.exists():
        return
    try:
        with closing(KeyStore(folder, "", "", host)) as store:
            with store.transaction(), store.database.bind_ctx(store.models):
                store.database.drop_tables(store.models)  # nio's own, which it makes again.
            if (restored / FILE).exists():
                store.run("ATTACH ? AS backup", str(restored / FILE))
                held = {name for (name,) in store.run("SELECT name FROM backup.sqlite_master")}
                for table in filter(held.__contains__, ("identities", "key_givers", "room_keys")):
                    store.run(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM backup.{table}")
    except (*FAILURES, Unavailable) as error:
        raise Refused(f"The restored keys cannot be put in {folder / FILE}. {error}. Delete it if damaged.") from error
    shutil.rmtree(restored)
