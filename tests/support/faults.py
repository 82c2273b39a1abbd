"""The same faults on each platform: the Slack fake injects its own, and Synapse gets a proxy in front of it."""

from tests.support.matrix_proxy import MatrixFaults

SLACK_METHODS = {
    "send": "chat.postMessage",
    "edit": "chat.update",
    "read": "conversations.replies",
    "upload": "upload",
    "share": "files.completeUploadExternal",
}


class SlackFaults:
    def __init__(self, team):
        self.team = team
        self.fake = team.fake

    async def start(self):
        self.fake.retries = False  # So that only the bridge's own catching up can find what it missed.
        return self

    async def close(self):
        pass

    @property
    def requests(self):
        return len(self.fake.calls)

    def fail(self, operation, how, times=1):
        """`operation` is `send`, `edit`, `read`, `upload` (a file's bytes) or `share` (the call that posts it).

        For `upload`, `how` is `error` (a 500) or `hang`.
        """
        self.fake.fail(SLACK_METHODS[operation], {"error": 502, "limited": ("ratelimited", 1)}.get(how, how), times)

    def clear(self):
        self.fake.faults.clear()

    def pending(self):
        return sum(map(len, self.fake.faults.values()))

    def set_down(self, down):
        self.fake.down = down

    def drop_connections(self):
        self.fake.drop_sockets()

    async def revoke(self):
        self.fake.revoke()

    async def remove_bot(self, room):
        await self.team.remove_bot(room)


async def faults_for(team, cleanup):
    """Call it before the bridge is configured."""
    faults = await {"matrix": MatrixFaults, "slack": SlackFaults}[team.platform](team).start()
    cleanup.push_async_callback(faults.close)
    return faults
