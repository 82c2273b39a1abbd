from pathlib import Path

import pytest

from tests.persona.model import scripted_model
from tests.persona.rig import in_process, setup_of, write


@pytest.fixture
async def model(cleanup):
    return await cleanup.enter_async_context(scripted_model())


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def start(tmp_path, work, model, cleanup):
    """Serves the first of the files, which make a registry. The scripted model stands for Ollama."""

    async def start(files=None, /, env=None, forge=None, **options):
        registry = write(tmp_path / "registry", files or {})
        if forge is not None:
            options["forge"] = write(tmp_path / "project", {"forge.yaml": forge}) / "forge.yaml"
        env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home"), "OLLAMA_HOST": model.url, **(env or {})}
        path = registry / next(iter(files)) if files else Path("assistant")
        setup = setup_of(path, env, **{"state_dir": tmp_path / "state"} | options)
        return await cleanup.enter_async_context(in_process(setup, work))

    return start
