import io
import json
import random
import re
import sys
from pathlib import Path

import pytest
from learn.tiny import tournament
from web.people import cell_of, play_until, sit

import tournament_env as te
from tournament_env.web.server import create_app, listen
from tournament_env.web.sitting import Sitting


class Visitor:
    def __init__(self, task="dragons", agents=("saboteur",), out=None, **options):
        self.sitting = Sitting(task, agents, 0, 3, options, out)
        self.client, self.sent = create_app(self.sitting).test_client(), []
        self.state = self.client.get("/api/state").json

    def post(self, verb, **body):
        self.state = self.client.post(f"/api/{verb}", json={"turn": self.state["turn"]} | body).json
        self.sent.append(self.state)
        return self.state

    def play(self, moves=10**6):
        chooser = random.Random(0)
        while not self.state["verdict"] and len(self.sent) < moves:
            legal = self.state["legal"]
            self.post("move", action=chooser.choice(legal)) if legal else self.post("advance")
            assert "error" not in self.state


@pytest.mark.parametrize("task", te.TASKS)
def test_the_server_sends_no_card_that_was_not_flipped(task):
    visitor = Visitor(task, max_steps=45)
    visitor.play()
    flips = {(int(e.action[5:]), e.card) for e in visitor.sitting.game.moves if e.card}
    assert {(c["cell"], c["name"]) for state in visitor.sent for c in state["shown"]} == flips
    text = json.dumps(visitor.sent)
    assert {face for face in te.Layout(task).faces if face in text} <= {face for _, face in flips}

    # Nor is anything else a sign of them: with those cards moved about, every byte is the same.
    other = Visitor(task, max_steps=45)
    cards = other.sitting.game._games.records["cards"][0]
    hidden = sorted(set(range(te.Layout(task).cells)) - {cell for cell, _ in flips})
    cards[hidden] = cards[hidden[::-1]]
    other.play()
    assert other.sent == visitor.sent


def test_a_replay_is_kept_back_until_the_whole_cup_is_over(tmp_path):
    visitor = Visitor("cup", players=2, max_steps=30)
    for _ in range(3):
        assert visitor.client.get("/replay/0.json").status_code == 404
        visitor.play()
        visitor.post("next")
    assert visitor.state["replays"] == ["dragons", "egg_lake_match", "maze"]
    points = [float(line.split()[-2]) for line in visitor.state["verdict"] if "points" in line]
    assert sum(points) == 9
    (tmp_path / "a.json").write_bytes(visitor.client.get("/replay/2.json").data)
    assert te.Replay.load(tmp_path / "a.json").places == visitor.sitting.game.places


def test_a_move_sent_twice_out_of_turn_or_mistyped_changes_nothing():
    visitor = Visitor()
    first = visitor.state["turn"]
    assert "nearest" in visitor.post("move", action="flip 99")["error"]
    assert "cannot" in visitor.post("move", action="forget 1")["error"]
    assert visitor.post("advance")["turn"] == first
    visitor.post("move", action="flip 5")
    assert "earlier" in visitor.post("move", action="flip 5", turn=first)["error"]
    assert "not your turn" in visitor.post("move", action="flip 6")["error"]
    assert len(visitor.sitting.game.moves) == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.org"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Host": "example.org"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_origins_are_refused(headers):
    visitor = Visitor()
    body = {"turn": visitor.state["turn"], "action": "flip 0"}
    assert visitor.client.post("/api/move", json=body, headers=headers).status_code in (400, 403)
    assert visitor.client.get("/api/state", headers=headers).status_code in (400, 403)
    assert not visitor.sitting.game.moves


def test_a_body_that_is_no_small_json_object_is_refused():
    client = Visitor().client
    assert client.post("/api/move", data="{}").status_code == 415
    assert client.post("/api/move", json=[]).status_code == 400
    assert client.post("/api/move", json={"action": "x" * 5000}).status_code == 413


def test_it_listens_on_loopback_and_names_a_port_that_is_taken():
    sitting = Visitor().sitting
    server = listen(sitting, 0)
    assert server.socket.getsockname()[0] == "127.0.0.1"
    with pytest.raises(ValueError, match="another --port"):
        listen(sitting, server.port)
    server.server_close()


def test_the_recall_figure_counts_the_shown_cards_that_were_found_and_missed():
    sitting = sit("dragons", "arena.players:Idle", seed=3, max_steps=9)
    game = sitting.game
    for face in ("small_dragon", "champion", "golden_egg", "golden_egg", "small_dragon"):
        play_until(game, lambda game: game.awaits_person)
        game.act(str(cell_of(game, f"red_{face}")))
    play_until(game)
    ending = sitting.conclude()
    assert (ending.found, ending.chances) == (1, 3)
    assert "too few chances" in ending.memory


def test_a_new_game_keeps_the_options_that_it_can_and_gets_a_new_deal(tmp_path):
    visitor = Visitor(players=2, fires=1, max_steps=12, out=tmp_path)
    sitting, tables = visitor.sitting, set()
    for task, options in (("dragons", {"fires"}), ("maze", set()), ("dragons", {"fires"})):
        tables.add(sitting.game._games.cards(0).tobytes())
        visitor.play()
        stale = visitor.state["turn"]
        assert "error" not in visitor.post("new", task=task, rivals=[["greedy", "last:2"]])
        assert set(sitting.options) == {"players", "max_steps", *options}
        assert "earlier" in visitor.post("new", task="egg", turn=stale)["error"]
    assert "in 3 games" in visitor.sent[-3]["ending"]["memory"]
    assert len(tables) == len(list(tmp_path.iterdir())) == 3
    assert te.fit(tmp_path)["games"] == 3
    assert visitor.client.get("/api/menu").json["rivals"] == [["greedy", "last:2"]]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"task": "examples.pairs:GAME"}, "tasks that are offered"),
        ({"task": ["maze"]}, "tasks that are offered"),
        ({"rivals": [["arena.players:Idle", "perfect"]]}, "those that are offered"),
        ({"rivals": [["greedy", "envs.test_resample:Liar"]]}, "those that are offered"),
        ({"rivals": [["greedy", {}], 3]}, "those that are offered"),
        ({"rivals": []}, "from 1 to 3"),
        ({"rivals": [["greedy", "none"]] * 3}, "With 4 players, rows"),
    ],
)
def test_a_new_game_is_chosen_from_the_menu_alone_and_a_refusal_keeps_the_old(choice, cause):
    visitor = Visitor(players=2, rows=2)
    turn = visitor.post("move", action="flip 0")["turn"]
    state = visitor.post("new", **{"task": "dragons", "rivals": [["greedy", "none"]]} | choice)
    assert (cause in state["error"], state["turn"]) == (True, turn)


def test_the_menu_also_offers_what_the_command_named():
    visitor = Visitor("examples.pairs:GAME", ["arena.players:Idle@slots:3"], players=2, pairs=2)
    menu = visitor.client.get("/api/menu").json
    assert menu["rivals"] == [["arena.players:Idle", "slots:3"]]
    assert "error" not in visitor.post("new", task=menu["task"], rivals=menu["rivals"])
    assert visitor.sitting.game.layout.cells == 4


def test_a_persons_rows_have_response_times_even_beside_a_rival_who_forgets(tmp_path):
    visitor = Visitor(agents=["greedy@slots:0"], players=2, max_steps=9, out=tmp_path)
    for seconds in (-1, "1", 1e7, True):
        assert "response time" in visitor.post("move", action="flip 0", seconds=seconds)["error"]
    visitor.post("move", action="flip 0", seconds=77.25)
    visitor.play()  # These give none, so the server measures them.
    rows = te.Replay.load(tmp_path / "dragons.json").decisions()
    assert rows.action.str.startswith("forget").any()
    assert list(rows.response_time.notna()) == list(rows.agent == "you")
    assert rows.response_time[0] == 77.25


def test_a_stored_replay_with_response_times_opens():
    replay = te.Replay.load(Path(__file__).parents[1] / "samples" / "replay_v2.json")
    assert list(replay.decisions().response_time.dropna()) == [1.5, 2.5, 3.5]


def test_a_replay_that_cannot_be_saved_can_still_be_downloaded(tmp_path):
    (tmp_path / "file").touch()
    visitor = Visitor(max_steps=2, out=tmp_path / "file" / "replays")
    visitor.play()
    assert "could not be saved" in visitor.state["ending"]["saved"]
    assert visitor.client.get("/replay/0.json").json["agents"][0] == "you"


def test_the_released_routes_keep_their_keys():
    visitor = Visitor(max_steps=3)
    visitor.play()
    state = visitor.post("finish")
    assert set(state) >= {
        *("turn", "title", "prompt", "width", "backs", "shown", "seats", "seat", "legal"),
        *("is_out", "last", "log", "verdict", "replays"),
    }
    assert set(state["seats"][0]) >= {"name", "status", "picture", "is_moving"}
    assert set(state["shown"][0]) == {"cell", "name", "picture", "stays"}
    assert any(re.match(r"Place \d: player_0, you", line) for line in state["verdict"])
    for route in ("/", "/cards.css", "/api/rules", "/replay/0.html", "/replay/0.json"):
        assert visitor.client.get(route).status_code == 200


def test_in_a_terminal_a_slip_asks_again_and_the_end_leaves_a_replay(tmp_path, monkeypatch, capsys):
    typed = ["flop 3", "", "999", "rules", "FLIP  0", *map(str, list(range(32)) * 20)]
    words = ("play", "dragons", "greedy", "--players", 2, "--seed", 1, "--out", tmp_path)
    for _ in range(2):
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(typed)))
        assert tournament(*words) == 0
    printed = capsys.readouterr().out
    for part in (
        "no action 'flop 3'",
        "DRAGONS",
        "(cell 0)",
        "You need a champion",
        "flips in 1 game",
        "Place 1:",
        "had been shown",
    ):
        assert part in printed
    replay = te.Replay.load(tmp_path / "dragons-2.json")
    assert replay.agents == ["you", "greedy"]
    assert replay.decisions().query("seat == 0").response_time.notna().all()

    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    assert tournament(*words) == 0
    assert "You left" in capsys.readouterr().out
    assert tournament("play", "dragon") == tournament("play", "egg", "--seat", 4) == 2


def test_the_rules_say_which_research_options_are_set():
    plain, changed = (Sitting("dragons", [], 0, 0, options) for options in ({}, {"fires": 1}))
    assert "fires = 1" in changed.game.rules().removeprefix(plain.game.rules())
