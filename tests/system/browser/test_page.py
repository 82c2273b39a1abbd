"""The status page in Chromium. `SCREENSHOTS=FOLDER` keeps pictures of it."""

import os
from pathlib import Path

from playwright.async_api import expect

from tests.status.past import add_past
from tests.status.visitor import ANY_PORT, TOKEN, reload, url_of
from tests.support.bridge import script

MARKUP = '<img src=x onerror="document.title=1"></bdi><script>document.title=1</script>'
AGENTS = {
    "coder": {"title": "Coder", "icon": "🛠️"},
    "reviewer": {"title": "Reviewer", "options": {"name": "qwen-code"}},
    "triage": {"title": "Triage", "icon": "🚨"},
    "writer": {"title": "Docs writer"},
}
DESK, PHONE = {"width": 1240, "height": 900}, {"width": 360, "height": 740}
BACKGROUND = "getComputedStyle(document.documentElement).backgroundColor"
LIGHT, DARK = "rgb(245, 246, 249)", "rgb(15, 17, 22)"

expect.set_options(timeout=45_000)


async def visit(chromium, cleanup, url, **options):
    """Gives the page, and a list that gathers the browser's complaints and its requests to anywhere else."""
    context = await chromium.new_context(**{"viewport": DESK} | options)
    cleanup.push_async_callback(context.close)
    page, trouble = await context.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: request.url == f"{url}/" or trouble.append(request.url))
    await page.goto(url)
    return page, trouble


async def fits(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


async def picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        await page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


async def test_a_busy_day_in_each_theme_language_and_width(chromium, matrix, slack, new_bridge, cleanup):
    bridge = new_bridge(slack, matrix, agents=AGENTS, limits={"maxRunningAgents": 3}, status=ANY_PORT)
    await bridge.start()
    await bridge.stop()
    add_past(bridge, slack, 1400, 30, ["Ana", "Bob", "Boss"])
    await bridge.start()
    work = script(["say", "On it"], ["gate", "never"])
    await matrix.ask("@reviewer hello", "echo", by="bob")
    await slack.say("@coder hello", room=(direct := await slack.direct_room()))
    await slack.reply(None, "echo", direct)
    await slack.ask(f"@coder {script(['ask', 'make deploy'])}", "!approve")
    thread = await matrix.ask(f"@coder {work}", "On it", by="bob")
    await matrix.ask("@coder and then this", "number 1", thread)
    await slack.ask(f"@reviewer {work}", "On it", by="boss")
    await slack.ask(f"@triage {work}", "On it", by="bob")
    await slack.ask("@writer hello", "make room")

    page, trouble = await visit(chromium, cleanup, await url_of(bridge), color_scheme="light")
    await expect(page.locator("article").first).to_contain_text("MB")
    assert (await page.locator("#figures dd").all_inner_texts())[:4] == ["3 / 3", "4", "2", "1"]
    assert [await page.locator(f"#{name} li").count() for name in ("approvals", "running", "waiting")] == [1, 4, 2]
    assert await page.locator("#usage g").count() == 30
    assert await page.locator("#running a").nth(1).get_attribute("href") == (
        f"https://matrix.to/#/{matrix.room}/{thread}?via=localhost"
    )
    for scheme, background in (("light", LIGHT), ("dark", DARK)):
        await page.emulate_media(color_scheme=scheme)
        assert await page.evaluate(BACKGROUND) == background
        await picture(page, scheme)

    for theme, background, scheme in (("light", LIGHT, "dark"), ("dark", DARK, "light")):
        bridge.sidekicks["ui"] = {"language": "fr", "theme": theme}
        await page.emulate_media(color_scheme=scheme)
        await reload(bridge)
        await expect(page.locator(f"html.{theme}[lang=fr] #waiting h2")).to_contain_text("File d’attente")
        assert await page.evaluate(BACKGROUND) == background
        for width in (1240, 900, 360, 320):
            await page.set_viewport_size({"width": width, "height": 900})
            assert await fits(page)
            await picture(page, f"french-{theme}-{width}")
    assert trouble == []


async def test_it_follows_the_bridge_behind_a_token_and_names_stay_text(chromium, slack, new_bridge, cleanup):
    slack.workspace.users[slack.user("ana")]["profile"]["display_name"] = MARKUP
    agents = {"coder": {"title": MARKUP * 3, "icon": "</text><b>"}}
    bridge = await new_bridge(slack, agents=agents, status=ANY_PORT | {"token": TOKEN}).start()
    login = {"username": "anyone", "password": TOKEN}
    page, trouble = await visit(chromium, cleanup, await url_of(bridge), viewport=PHONE, http_credentials=login)
    await expect(page.locator("#recent")).to_contain_text("No turns yet")
    await picture(page, "empty")

    thread = await slack.ask(f"@coder {script(['ask', 'rm PRIVATE'])}", "!approve")
    await expect(page.locator("#approvals .who")).to_have_text(f"@coder {MARKUP}")
    await expect(page).to_have_title("(1) Ready · Sidekicks Bridge")
    await expect(page.locator("h3")).to_have_text(MARKUP * 3)
    assert await page.locator("body img, body script").count() == 0
    assert "PRIVATE" not in await page.content()
    assert await fits(page)

    await page.locator("#approvals a").focus()
    await expect(page.locator("footer")).not_to_have_text(await page.locator("footer").inner_text())
    await expect(page.locator("#approvals a")).to_be_focused()
    await slack.ask("!approve", "answer=x-yes", thread)
    await expect(page.locator("#recent .tag")).to_have_text("done")
    assert trouble == []

    slack.fake.down = True
    await expect(page.locator("#platforms")).to_have_text("Slack not connected")
    await picture(page, "disconnected")
    await bridge.stop()
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    await picture(page, "stale")
