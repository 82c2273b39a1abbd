"""A real agent takes a change from a mention to a merge, on a real Gitea."""

import re

import pytest

from tests.interop import model as scripted
from tests.interop.agents import AGENTS
from tests.interop.install import ROOT
from tests.support.forges.gitea import add_workflow, running_gitea
from tests.support.forges.story import prepare_workspace, tell_the_story

GITEA = ROOT / "gitea/bin/gitea"
CODER = {"isolation": "worktree", "check": ["sh", "check.sh"], "autonomy": "confined"}


def hint(command):
    return f"HINT RUN {command} END"


@pytest.mark.timeout(300)
@pytest.mark.agents("goose")
async def test_from_a_mention_to_a_merge(agent_name, model, slack, new_bridge, tmp_path, cleanup, monkeypatch):
    if not GITEA.exists():
        pytest.skip("Gitea is missing: micromamba create -p .interop/gitea -c conda-forge gitea")
    monkeypatch.setattr(scripted, "QUOTED", re.compile(r"^> (?!HINT ).*", re.MULTILINE))
    site = await (await cleanup.enter_async_context(running_gitea(str(GITEA)))).new_site("bot")
    agents = {"coder": AGENTS[agent_name](model.url, tmp_path / "home")}
    bridge = new_bridge(slack, agents=agents, per_agent={"coder": CODER}, forges=[site.settings(pollInterval="300ms")])
    await prepare_workspace(bridge.folder / "work", hint)
    await add_workflow(bridge.folder / "work")
    await site.adopt(bridge.folder / "work")
    await bridge.start()

    thread = await tell_the_story(slack, bridge, site, "RUN {} END".format, hint)
    heard = "\n".join(request.said("user") for request in model.turns)
    assert "> E  assert 2 == 3" in heard and "A READER" not in heard and site.token not in heard
    print(*slack.texts(thread), sep="\n---\n")
