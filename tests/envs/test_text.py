import gymnasium
import pytest
from envs.support import VARIANTS, bot_policy, env_id, play

import tournament_env as te


def started(task, deal=None, **settings):
    env = te.env(task, render_mode="ansi", **settings)
    env.reset(seed=0, options={"deal": deal})
    return env


def views(env):
    return [env.render(agent) for agent in env.agents]


@pytest.mark.parametrize(("task", "options"), VARIANTS)
def test_a_whole_game_is_drawn_in_80_columns_of_ascii(task, options):
    env = started(task, **options)
    policy = bot_policy(env.layout, "saboteur")
    while env.agents:
        for text in (env.render(), views(env)[-1]):
            assert text.isascii() and max(map(len, text.splitlines())) <= 80
            if not env.places:
                assert f"> {env.agent_selection}" in text
        play(env, policy, limit=17)
    assert "The game is over." in env.render()
    assert all(f"{agent}  place {place}" in env.render() for agent, place in env.places.items())


@pytest.mark.parametrize("task", te.TASKS)
def test_every_kind_of_card_has_a_code_of_its_own(task):
    layout = te.Layout(task)
    codes = layout.game.text.codes
    kinds = {face.kind for face in layout.variant.faces}
    assert len({codes[kind] for kind in kinds}) == len(kinds)


@pytest.mark.parametrize("task", te.TASKS)
def test_no_text_depends_on_an_unflipped_card(task):
    deal = started(task).table()
    envs = started(task, deal), started(task, deal[:20] + deal[:19:-1])
    assert envs[0].table() != envs[1].table()
    for turn in range(40):
        legal = envs[0].last()[0]["action_mask"].nonzero()[0]
        legal = legal[(legal < 20) | (legal >= len(deal))]
        action = legal[turn % len(legal)]
        if envs[0].action_name(action) == "announce":
            continue
        for env in envs:
            env.step(action)
        assert (envs[0].render(), views(envs[0])) == (envs[1].render(), views(envs[1]))


def test_a_bystander_is_shown_no_seats_memory():
    envs = [started("dragons", memory=memory) for memory in ("perfect", "none", "slots:1")]
    forgettings = 0
    for cell in range(20):
        while (mask := envs[2].last()[0]["action_mask"])[64:].any():
            envs[2].step(mask.argmax())
            forgettings += 1
        for env in envs:
            env.step(cell)
        assert len({env.render() for env in envs}) == 1
    assert forgettings and views(envs[0]) != views(envs[1])


def test_a_position_of_dragons():
    top = ["red_champion", "red_small_dragon", "green_big_spell", "red_fire", "green_golden_egg"]
    deal = started("dragons", players=2).table()
    for name in top:
        deal.remove(name)
    env = started("dragons", top + deal, players=2)
    for cell in (0, 1, 2, 3, 4):
        env.step(cell)
    assert views(env)[1] == (
        "dragons, as player_1 knows it, with 100% of the clock left\n"
        "player_1 is to flip.\n"
        "\n"
        "  player_0  [##........]  red  BURNING, needs a small spell\n"
        "> player_1  [..........]       needs a champion\n"
        "\n"
        "      +0    +1    +2    +3    +4    +5    +6    +7\n"
        "  0   .     .    g.BS   .    g.eg   ::    ::    ::\n"
        "  8   ::    ::    ::    ::    ::    ::    ::    ::\n"
        " 16   ::    ::    ::    ::    ::    ::    ::    ::\n"
        " 24   ::    ::    ::    ::    ::    ::    ::    ::\n"
        "\n"
        ":: = face down, . = hole, g = green, BS = big spell, eg = golden egg\n"
    )
    assert "g.eg" in env.render() and "g.BS" not in env.render()


def test_announced_cards_are_face_up_and_then_all_turned_back():
    env = started("lake", sorted(started("lake").table(), reverse=True))
    for name in ("announce", "flip 0", "flip 1", "flip 2", "flip 3"):
        env.step(env.parse_action(name))
    assert env.render().count("[w4]") == 4 and "announced quintet" in env.render()
    env.step(4)
    assert "[w4]" not in env.render() and env.render().count(" w4  ") == 5


def test_each_board_is_drawn_under_its_owner_whoever_looks():
    env = started("maze", players=2)
    env.step(env.parse_action("obstacle 2 7"))
    row = " 2  @ . + . + . + | . + . + . G C      2  @ . + . + . + | a + . + . G C"
    assert all(row in text.splitlines() for text in (env.render(), *views(env)))


def test_the_one_seat_envs_draw_the_same_text():
    settings = {"seat": 0, "render_mode": "ansi"}
    single = gymnasium.make(env_id("maze"), **settings)
    vector = gymnasium.make_vec(env_id("maze"), 2, **settings)
    for env in (single, vector):
        env.reset(seed=0)
    assert (single.render(),) * 2 == vector.render() == (started("maze").render(),) * 2


def test_rendering_without_a_mode_warns():
    env = te.env("dragons")
    env.reset(seed=0)
    with pytest.warns(UserWarning, match="render_mode"):
        assert env.render() is None
