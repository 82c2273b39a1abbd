"""The two classes that the bridge uses of the ACP SDK.

The package's `__init__` builds the models of the whole protocol, which takes a third of the bridge's start and a
quarter of its memory. The connection needs none of them, so it is loaded under an empty stand-in for the package.
"""

import sys
from importlib.util import find_spec, module_from_spec

_spec = None if "acp" in sys.modules else find_spec("acp")
if _spec:
    sys.modules["acp"] = module_from_spec(_spec)

from acp.connection import Connection  # noqa: E402
from acp.exceptions import RequestError  # noqa: E402

if _spec:  # Whoever imports the package later gets the real one.
    for _name in [name for name in sys.modules if name.partition(".")[0] == "acp"]:
        del sys.modules[_name]

__all__ = ["Connection", "RequestError"]
