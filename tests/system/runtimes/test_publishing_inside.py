"""Pushing, fetching and counting for a workspace in another place, whose objects the bridge cannot borrow."""

# ruff: noqa: F401, F403, I001
import pytest

from tests.workspace.conftest import *
from tests.workspace.test_publishing import *
from tests.workspace.test_turn_changes import *
from tests.system.runtimes.test_workspace_inside import runtime_with, tools

pytestmark = pytest.mark.parametrize("tools", ["busybox"], indirect=True)
