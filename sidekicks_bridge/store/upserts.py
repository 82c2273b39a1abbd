"""`ON CONFLICT`, which both databases spell alike, while SQLAlchemy has a statement of its own for each."""

from sqlalchemy import ClauseElement, Executable, Insert, Table, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import SyntaxExtension
from sqlalchemy.sql.visitors import InternalTraversal


class _OnConflict(SyntaxExtension, ClauseElement):
    _traverse_internals = [("action", InternalTraversal.dp_string)]  # noqa: RUF012

    def __init__(self, action: str) -> None:
        self.action = action

    def apply_to_insert(self, insert_stmt: Insert) -> None:
        insert_stmt.apply_syntax_extension_point(self.append_replacing_same_type, "post_values")


@compiles(_OnConflict)
def _compile(element: _OnConflict, *_: object, **__: object) -> str:
    return f"ON CONFLICT {element.action}"


def upsert(table: Table, *columns: str, add: bool = False) -> Executable:
    """Insert a row, or set these columns of the row with the same primary key. With `add`, add to them."""
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    change = '"{0}" = "{1}"."{0}" + excluded."{0}"' if add else '"{0}" = excluded."{0}"'
    changes = ", ".join(change.format(name, table.name) for name in columns)
    return insert(table).inline().ext(_OnConflict(f"({key}) DO UPDATE SET {changes}"))


def insert_if_new(table: Table) -> Executable:
    """Insert a row, unless one with the same key exists."""
    return insert(table).inline().ext(_OnConflict("DO NOTHING"))
