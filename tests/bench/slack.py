"""Slack, against the fake with the documented limits. The fake adds next to nothing, so the times are the bridge's."""

import asyncio
from statistics import median
from uuid import uuid4

from tests.bench.rig import Row, ms, streams
from tests.support.slack import SlackTeam


async def slack(rig):
    async with rig.served(await SlackTeam().open(limited=True)) as (team, bridge):
        await team.settle()
        await asyncio.sleep(1.1)
        _, _, stale = await streams(team, bridge, 1)
        yield Row("Slack: staleness of the stream", ms(stale), target="700 ms", met=stale <= 0.7)
        acks, prompts = [], []
        for _ in range(20):
            await asyncio.sleep(1.1)
            word = uuid4().hex
            sent = await team.ask(f"@coder {word}", word)
            envelope = next(e for e in team.fake.envelopes if e.payload["event"].get("ts") == sent)
            acks.append(envelope.acked - envelope.sent)
            prompts.append(bridge.events("prompt", message=word)[0]["at"] - envelope.sent)
        for measure, samples in (("Slack: acknowledgement", acks), ("Slack: mention to agent", prompts)):
            yield Row(measure, ms(median(samples)), target="10 ms", met=median(samples) < 0.01)
        whole, took, _ = await streams(team, bridge, 20)
        limited = sum(call.outcome == "ratelimited" for call in team.fake.calls)
        result = f"{whole} whole in {took:.1f} s, {limited} answers of 429"
        yield Row("Slack: 20 streams at once", result, target="20 whole, no 429", met=whole == 20 and not limited)


GROUPS = {"slack": slack}
