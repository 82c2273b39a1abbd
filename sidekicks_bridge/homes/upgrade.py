"""Brings a session that began unconfined, in the operator's HOME, into its room's HOME."""

import errno
import json
import os
import re
import sqlite3
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from string import Template

import structlog

from sidekicks_bridge.agents.catalog import KnownAgent
from sidekicks_bridge.homes.contents import FolderContents, write_contents
from sidekicks_bridge.homes.databases import connect, private_copy, quoted, session_columns, tables, write_back
from sidekicks_bridge.homes.files import files_in, find, kind_of, read_whole
from sidekicks_bridge.homes.layout import SessionMigrationRule, TranscriptLayout, layout_of
from sidekicks_bridge.homes.operator import OperatorHome
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime

log = structlog.get_logger()

# The agent chose the id, and it goes into globs.
_PLAIN_ID = re.compile(r"\w[\w.-]{3,127}", re.ASCII)


def carry_session_over(
    runtime: Runtime,
    known: KnownAgent | None,
    operator_home: Path,
    variables: Mapping[str, str],
    home: Path,
    session_id: str,
    old_cwd: Path,
    new_cwd: Path,
) -> bool:
    """Copy one session and nothing else, and return whether the agent can now resume it. The original stays.

    The agent may be running. A session that is there already is never overwritten. It blocks.
    """
    layout = layout_of(known)
    if not (layout.carry and layout.transcripts and _PLAIN_ID.fullmatch(session_id)):
        return False
    operator = OperatorHome(runtime, layout, operator_home, variables)
    try:
        if layout.carry.files:
            return _carry_files(operator, layout.carry, home, session_id, old_cwd, new_cwd)
        databases = list(operator.find(PurePath(layout.transcripts.databases)))
        values = {"id": session_id, "cwd": str(new_cwd)}
        return any(_carry_rows(operator, layout.carry, layout.transcripts, home, path, values) for path in databases)
    except OSError as error:
        log.warning("session not carried over", session=session_id, reason=str(error))
        return False


def _carry_files(
    operator: OperatorHome, carry: SessionMigrationRule, home: Path, session_id: str, old_cwd: Path, new_cwd: Path
) -> bool:
    patterns = [Template(pattern).substitute(id=session_id, short_id=session_id[:8]) for pattern in carry.files]
    contents = FolderContents()
    with operator.runtime.open(home) as top:
        if any(next(find(top, PurePath(pattern)), None) for pattern in patterns):
            return True
        destination = _destination(top, carry, new_cwd) if carry.to else None
    for pattern in patterns:
        for path in operator.find(PurePath(pattern)):
            files = _read_all(operator, path)
            # A name that holds only the start of the id may be another session's.
            if session_id not in pattern and not any(session_id.encode() in data[:500] for data in files.values()):
                continue
            for inner, data in files.items():
                moved = data.replace(_json(old_cwd), _json(new_cwd)) if carry.names_cwd else data
                contents.put((destination or path.parent) / inner, moved)
    if not contents.entries:
        return False
    if destination and carry.owner_file:
        contents.put(destination.parent / carry.owner_file, os.fsencode(new_cwd))
    write_contents(operator.runtime, home, contents)
    return True


def _destination(top: Folder, carry: SessionMigrationRule, cwd: Path) -> PurePath:
    """Return the folder in which the agent looks for the sessions of a working folder."""
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(cwd))
    if not carry.owner_file:
        return PurePath(Template(carry.to).substitute(slug=slug))
    anywhere = PurePath(Template(carry.to).substitute(slug="*"))
    for path in find(top, anywhere.with_name(carry.owner_file)):
        with top.enter(*path.parent.parts) as folder:
            if folder.line(path.name) == str(cwd):
                return path.with_name(anywhere.name)
    return PurePath(Template(carry.to).substitute(slug=slug.lower()[-200:].strip("-")))


def _read_all(operator: OperatorHome, path: PurePath) -> dict[PurePath, bytes]:
    files = {}
    with operator.runtime.open(operator.locate(path).parent) as top:
        for inner, _ in files_in(top, path.name):
            with top.enter(*inner.parent.parts) as folder:
                files[inner] = read_whole(folder, inner.name)
    return files


def _json(path: Path) -> bytes:
    return os.fsencode(json.dumps(str(path), ensure_ascii=False))


def _carry_rows(
    operator: OperatorHome,
    carry: SessionMigrationRule,
    layout: TranscriptLayout,
    home: Path,
    path: PurePath,
    values: dict[str, str],
) -> bool:
    """Copy a session's rows from one of the operator's databases, if it is in that one."""
    table, column = map(quoted, layout.session_columns[0].split("."))
    with _readable(operator, path) as source:
        with connect(source, read_only=True) as database:
            if not database.execute(f"SELECT 1 FROM {table} WHERE {column} = :id", values).fetchone():
                return False
        with _writable(operator.runtime, home, path) as target, connect(target) as database:
            database.execute("ATTACH ? AS source", (f"{source.as_uri()}?mode=ro",))
            database.execute("BEGIN IMMEDIATE")
            is_new = not tables(database)
            if is_new:
                _copy_schema(database)
            # goose counts its sessions, so the room's own may have the same id.
            elif database.execute(f"SELECT 1 FROM main.{table} WHERE {column} = :id", values).fetchone():
                return _is_same_session(database, table, column, carry.created, values)
            _copy_rows(database, carry, layout, values, is_new=is_new)
            database.execute("COMMIT")
    return True


@contextmanager
def _writable(runtime: Runtime, home: Path, path: PurePath) -> Iterator[Path]:
    """The room's agent may be running, and would lose what it writes if its database were replaced."""
    with runtime.open(home) as top, top.enter(*path.parent.parts, make=True) as folder:
        kinds = {suffix: kind_of(folder, path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")}
        if not set(kinds.values()) <= {0, stat.S_IFREG}:
            raise OSError(errno.EINVAL, f"{path} is not a plain file")
        if runtime.place.kind == "local":
            yield home / path
        elif kinds["-shm"]:
            raise OSError(errno.EBUSY, f"{path} may be in use")
        else:
            with private_copy(folder, path.name) as copy:
                yield copy
                write_back(copy, folder, path.name)


@contextmanager
def _readable(operator: OperatorHome, path: PurePath) -> Iterator[Path]:
    """The operator's database may be large and in use, so it is read in place where SQLite can reach it."""
    real, kind = operator.resolve(operator.locate(path))
    if operator.runtime.place.kind == "local" and kind == stat.S_IFREG:
        yield real
    else:
        with operator.runtime.open(real.parent) as folder, private_copy(folder, real.name) as copy:
            yield copy


def _is_same_session(
    database: sqlite3.Connection, table: str, column: str, created: str, values: dict[str, str]
) -> bool:
    query = f"SELECT {created or 1} FROM %s.{table} WHERE {column} = :id"
    in_room, original = (database.execute(query % schema, values).fetchone() for schema in ("main", "source"))
    return bool(in_room == original)


def _copy_schema(database: sqlite3.Connection) -> None:
    query = "SELECT sql FROM source.sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*' ORDER BY rowid"
    for (statement,) in database.execute(query).fetchall():
        database.execute(statement)


def _copy_rows(
    database: sqlite3.Connection,
    carry: SessionMigrationRule,
    layout: TranscriptLayout,
    values: dict[str, str],
    *,
    is_new: bool,
) -> None:
    in_room = tables(database)
    for table, columns in tables(database, "source").items():
        of_session = session_columns(table, columns, layout.session_columns)
        conditions = [f"{quoted(column)} = :id" for column in of_session]
        conditions += [carry.rows[table]] if table in carry.rows else []
        if is_new and any(fnmatchcase(table, pattern) for pattern in carry.versions):
            conditions.append("true")
        if not conditions or table not in in_room:
            continue
        # The room's own rows may have the same numbers, so the copies get new ones, in the same order.
        numbering = "SELECT name FROM pragma_table_info(?, 'main') WHERE name = 'id' AND pk AND upper(type) = 'INTEGER'"
        numbered = [name for (name,) in database.execute(numbering, (table,))] if of_session else []
        names = ", ".join(quoted(name) for name in columns if name in in_room[table] and name not in numbered)
        database.execute(
            f"INSERT OR IGNORE INTO main.{quoted(table)} ({names}) "
            f"SELECT {names} FROM source.{quoted(table)} WHERE ({') OR ('.join(conditions)}) ORDER BY rowid",
            values,
        )
    for statement in carry.updates:
        database.execute(statement, values)
