from tests.support.bridge import script
from tests.support.waiting import until


async def test_an_agent_that_once_counted_from_0_after_a_resume_is_charged_in_full_after_the_next(slack, new_bridge):
    bridge = await new_bridge(slack, limits={"stopIdleAgentsAfter": "0.05s"}).start()
    thread = await slack.say("root")
    for turn, totals in enumerate(([0.5], [0.25], [1, 2]), 1):
        steps = script(*(["cost", total] for total in totals), ["say", f"turn {turn}"])
        await slack.ask(f"@coder {steps}", f"turn {turn}", thread)
        await until(lambda turn=turn: len(bridge.events("ended")) == turn)
    await slack.ask("!usage", "3 turns, 2.75 USD", thread)
