"""The tests of rooms' checkouts and of the upgrade again, under bubblewrap and under Landlock."""

# ruff: noqa: F401, F403, I001
from tests.workspace.conftest import *
from tests.workspace.test_room_folder import *
from tests.workspace.test_upgrade import *
from tests.confinement.conftest import backend, bubblewrap
