"""The pages in headless Chromium, which is looked for on PATH, or where CHROMIUM says."""

import os
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from envs.support import play
from playwright.sync_api import expect, sync_playwright

import tournament_env as te
from tournament_env.web.server import listen
from tournament_env.web.sitting import Sitting

NAMES = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = [
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is absent."),
    pytest.mark.xdist_group("browser"),
]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
# The page keeps the record, since on a busy machine a poll can miss a card that shows briefly.
RECORD_CARD_9 = """() => {
  window.labels = [];
  const record = () => labels.push(document.querySelectorAll("#cards button")[9].ariaLabel);
  new MutationObserver(record).observe(document.body, {subtree: true, attributes: true});
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    local = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or errors.append(request.url))
    yield page
    page.close()
    assert not errors


@contextmanager
def table(page, task, pace="0", **options):
    sitting = Sitting(task, ["greedy@last:4"], 0, 2, {"players": 2} | options)
    server = listen(sitting, 0)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    page.goto(f"http://127.0.0.1:{server.port}/")
    page.select_option("#pace", pace)
    yield sitting.game
    page.goto("data:,")
    server.shutdown()


def await_person(page):
    page.wait_for_selector("body[aria-busy=false]")


def click_to_the_end(page, game):
    """The expert says what to click, from the person's seat."""
    expert, clicked = te.make_agent("expert", game.layout), set()
    await_person(page)
    while not game.is_over:
        seen = game._games.observe(game._rows, game._games.movers(game._rows))
        legal = dict(zip(np.flatnonzero(seen[1][0]), game.legal, strict=True))
        name = legal[expert.act(*seen, game._rows)[0]]
        verb, *numbers = name.split()
        if verb == "flip":
            page.locator("#cards button").nth(int(numbers[0])).click()
        elif numbers:
            page.locator(f'[data-action="{name}"]').click()
        else:
            page.get_by_role("button", name=verb).click()
        clicked.add(verb)
        await_person(page)
    return clicked


@pytest.mark.parametrize(
    ("task", "verbs"),
    [("dragons", {"flip"}), ("lake", {"announce"}), ("maze", {"obstacle", "lay", "block"})],
)
def test_a_game_is_played_to_the_end_by_clicking(page, task, verbs):
    with table(page, task) as game:
        assert click_to_the_end(page, game) >= verbs
        expect(page.locator("#verdict")).to_contain_text(f"Place {game.places[0]}: player_0, you")
        expect(page.get_by_role("link", name="Watch the replay")).to_be_visible()
        page.goto(page.url + "replay/0.html")
        expect(page.locator("#count")).to_have_text(f"Step 0 of {len(game.moves)}")


def test_the_keyboard_works_a_card_shows_and_hides_and_a_reload_keeps_the_game(page):
    with table(page, "dragons", pace="700") as game:
        await_person(page)
        page.evaluate(RECORD_CARD_9)
        page.locator("#cards button").first.focus()
        for key in ("ArrowDown", "ArrowRight", "Enter"):
            page.keyboard.press(key)
        await_person(page)
        labels = page.evaluate("labels")
        assert f"9: {game.moves[0].card}" in labels
        assert labels[-1] == "9: face down"
        page.fill("#move", "flop")
        page.keyboard.press("Enter")
        expect(page.locator("#last")).to_contain_text("no action 'flop'")
        before, moves = page.locator("main").inner_html(), len(game.moves)
        page.reload()
        await_person(page)
        assert len(game.moves) == moves > 1
        assert page.locator("#seats").inner_html() in before
        page.get_by_role("button", name="Rules").click()
        expect(page.locator("#rules")).to_contain_text("golden egg")


def test_a_replay_page_scrubs_marks_memories_and_keeps_names_as_text(page, tmp_path):
    env = te.env("dragons", players=2, memory=["last:2", "envs.test_resample:Liar"], max_steps=150)
    env.reset(seed=0)
    play(env)
    name = "</script><img src=x onerror=alert(1)> $data"
    te.Replay.of(env, [name, "b"]).save(tmp_path / "game.html")
    page.goto((tmp_path / "game.html").as_uri())
    expect(page.locator("#seats")).to_contain_text(name)
    assert not page.locator("img").count()

    history = env.history()
    page.locator("#timeline").fill("40")
    page.get_by_role("button", name="Next").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#event")).to_have_text(history[41])
    assert page.locator("#memory .known").count() == 2 < page.locator("#memory .forgotten").count()
    page.select_option("#seat", index=1)
    assert page.locator("#memory .false").count() > 2

    attacks = [line for line in history if "on fire" in line]
    assert page.locator("#marks button").count() == len(attacks) > 0
    page.locator("#marks button").last.click()
    expect(page.locator("#event")).to_have_text(attacks[-1])
