"""Maps the tool ids of Shell:B and LibreFang onto ours, which have LibreFang's names."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

_OTHER_NAMES = {
    "file_read": ("read_document", "view_document"),
    "file_list": ("read_document", "view_document"),
    "file_write": ("create_artifact",),
    "shell_exec": ("run_code",),
    "web_fetch": ("scrape", "feeds"),
    "web_search": (),
    "memory_store": ("memory_save",),
    "memory_recall": ("memory_search", "memory_list"),
    "memory_forget": ("memory_delete",),
    "agent_send": ("ask_agent",),
    "agent_list": (),
    "agent_spawn": (),
}


def built_in_names(tool: str) -> set[str]:
    """Return the built-in tools that an id stands for. It may be a pattern, such as `file_*`."""
    return {name for name, others in _OTHER_NAMES.items() if tool in others or fnmatchcase(name, tool)}


def map_tool_ids(tools: Iterable[str]) -> frozenset[str]:
    return frozenset(name for tool in tools for name in built_in_names(tool))


def unsupported_tool_ids(tools: Iterable[str]) -> tuple[str, ...]:
    """Return the ids that match no built-in tool. MCP tools are skipped: they are known only once they run."""
    return tuple(tool for tool in dict.fromkeys(tools) if not built_in_names(tool) and not tool.startswith("mcp_"))
