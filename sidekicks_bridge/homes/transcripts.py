"""Deletes old conversations from an agent's HOME, for `retention`."""

import json
import sqlite3
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePath

from sidekicks_bridge.agents.catalog import KnownAgent
from sidekicks_bridge.homes.databases import connect, private_copy, quoted, session_columns, tables, write_back
from sidekicks_bridge.homes.files import files_in, find, kind_of, remove, restore_access
from sidekicks_bridge.homes.layout import TranscriptLayout, layout_of
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime


def delete_old_transcripts(runtime: Runtime, known: KnownAgent | None, home: Path, before: float) -> None:
    """Delete the sessions that were last used before this time, and the logs that may quote them. Memory stays.

    No process may be using the HOME. Nothing is deleted for an agent whose layout is unknown: by age alone, a
    transcript cannot be told from a file that the agent needs. It blocks, and fails with `OSError`.
    """
    layout = layout_of(known).transcripts
    if not layout:
        return
    try:
        _delete(runtime, layout, home, before)
    except OSError:
        restore_access(runtime, home)
        _delete(runtime, layout, home, before)


def _delete(runtime: Runtime, layout: TranscriptLayout, home: Path, before: float) -> None:
    with runtime.open(home) as top:
        has_deleted = False
        for folder, name in _matching(top, layout.files):
            if _last_change(folder, name) < before:
                remove(folder, name)
                has_deleted = True
        try:
            has_deleted |= bool(layout.databases) and _delete_rows(top, layout, before)
        finally:
            logs_are_old = any(_last_change(folder, name) < before for folder, name in _matching(top, layout.logs))
            if has_deleted or logs_are_old:
                for folder, name in _matching(top, layout.logs):
                    remove(folder, name)


def _matching(top: Folder, patterns: Iterable[str]) -> Iterator[tuple[Folder, str]]:
    for path in [path for pattern in patterns for path in find(top, PurePath(pattern))]:
        with top.enter(*path.parent.parts) as folder:
            yield folder, path.name


def _last_change(folder: Folder, name: str) -> float:
    itself = folder.look(name)
    return max((seen.st_mtime for _, seen in files_in(folder, name)), default=itself.st_mtime if itself else 0)


def _delete_rows(top: Folder, layout: TranscriptLayout, before: float) -> bool:
    """One database lists the sessions, and others may hold their rows. Return whether any session was old."""
    logs = {path for pattern in layout.logs for path in find(top, PurePath(pattern))}
    with ExitStack() as opened:
        copies, old = [], []
        for path in sorted(set(find(top, PurePath(layout.databases))) - logs):
            folder = opened.enter_context(top.enter(*path.parent.parts))
            if kind_of(folder, path.name) != stat.S_IFREG:
                continue
            copy = opened.enter_context(private_copy(folder, path.name))
            with connect(copy) as database:
                found = _old_sessions(database, layout, before)
            old += found
            copies.append((bool(found), copy, folder, path.name))
        # The list of sessions goes last, so that the next run finishes one that was cut short.
        for _, copy, folder, name in sorted(copies, key=lambda entry: entry[0]) if old else ():
            with connect(copy) as database:
                _delete_sessions(database, layout, old)
            write_back(copy, folder, name)
    return bool(old)


def _old_sessions(database: sqlite3.Connection, layout: TranscriptLayout, before: float) -> list[str]:
    try:
        return [str(session) for (session,) in database.execute(layout.old_sessions, {"before": before})]
    except sqlite3.OperationalError as error:
        if "no such table" in str(error):
            return []
        raise


def _delete_sessions(database: sqlite3.Connection, layout: TranscriptLayout, sessions: list[str]) -> None:
    database.executescript("PRAGMA foreign_keys = ON; BEGIN; PRAGMA defer_foreign_keys = ON")
    for table, columns in tables(database).items():
        for column in session_columns(table, columns, layout.session_columns):
            statement = f"DELETE FROM {quoted(table)} WHERE {quoted(column)} IN (SELECT value FROM json_each(?))"
            database.execute(statement, (json.dumps(sessions),))
    database.execute("COMMIT")
    database.execute("VACUUM")  # Else the text stays in free pages.
