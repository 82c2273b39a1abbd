"""A team works before, during and after a backup. Then its bridge's state is lost, and the backup restored."""

import shutil
from pathlib import Path

from tests.support.bridge import Bridge, script
from tests.support.waiting import until

NOTICE = "state was restored, so it cannot tell"


async def back_up(bridge):
    (bridge.folder / "backups").mkdir(exist_ok=True)
    done = await bridge.call("backup", "backups")
    assert (done.returncode, done.stderr) == (0, "")
    return Path(done.stdout.strip())


def restore(bridge, backup):
    """As the docs say, on a machine that has nothing else."""
    shutil.rmtree(bridge.folder / "state")
    (bridge.folder / "state").mkdir(mode=0o700)
    shutil.copy(backup, bridge.folder / "state" / "restore.db")
    if str(bridge.settings.get("database")).startswith("postgres"):
        bridge.settings["database"] = Bridge.new_database()


class Story:
    def __init__(self, team, bridge):
        self.team, self.bridge = team, bridge

    async def until_the_loss(self):
        team, bridge = self.team, self.bridge
        self.quiet = await team.ask("@coder before", "echo: before")
        self.busy = await team.ask(f"@coder {script(['say', 'Half'], ['gate', 'go'], ['say', ' and all'])}", "Half")
        await team.ask("@coder queued", "Queued", self.busy)
        backup = await back_up(bridge)

        bridge.open_gate("go")
        await team.reply(self.busy, "echo: queued")
        self.later = await team.ask(f"@coder {script(['ask', 'ls'])}", "`!approve`")
        await team.ask("!approve", "answer=x-yes;", self.later)
        await team.ask("@coder second", "echo: second", self.later)
        await team.say("!retry", self.later)
        await until(lambda: team.texts(self.later).count("echo: second") == 2)
        await team.ask("!new", "new session", self.quiet)
        await team.ask("@coder last", "echo: last", self.later)
        assert await bridge.stop() == 0
        self.shown = {thread: team.texts(thread) for thread in (self.quiet, self.busy, self.later)}
        self.prompts = len(bridge.events("prompt"))
        return backup

    async def after_the_restore(self):
        team, bridge = self.team, self.bridge
        await team.reply(self.busy, NOTICE)
        notice = (await team.reply(self.later, NOTICE)).text
        await team.settle()
        await bridge.restart()  # It must say nothing again.
        await team.settle()
        added = {self.quiet: [], self.busy: [notice], self.later: [notice]}
        assert {thread: team.texts(thread) for thread in added} == {t: self.shown[t] + added[t] for t in added}
        assert len(bridge.events("prompt")) == self.prompts + 2

        await team.say("!retry", self.later)
        await until(lambda: team.texts(self.later)[-1].startswith("echo: last"), lambda: team.texts(self.later))
        await team.ask("and on", "echo: and on", self.quiet)
        assert [record["action"] for record in bridge.command("audit", "--all")].count("asked") == 7
