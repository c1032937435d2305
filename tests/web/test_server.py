import io
import json
import random
import sys

import pytest
from learn.tiny import tournament

import tournament_env as te
from tournament_env.web.server import create_app, listen
from tournament_env.web.sitting import Sitting


class Visitor:
    def __init__(self, task="dragons", agents=("saboteur",), **options):
        self.sitting = Sitting(task, agents, 0, 3, options)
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


def test_the_marks_count_the_shown_cards_that_were_taken_and_missed():
    game = Sitting("dragons", ["arena.players:Idle"], 0, 3, {"players": 2}).game
    table = [game.layout.faces[card - 1] for card in game._games.records["cards"][0, :32]]
    for face in (
        "red_small_dragon",
        "red_champion",
        "red_golden_egg",
        "red_golden_egg",
        "red_small_dragon",
    ):
        while not game.awaits_person:
            game.advance()
        game.act(str(table.index(face)))
    assert game.recall == {"chances": 3, "taken": 1, "wasted": 1}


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
        "player_0: flip 0,",
        "Place 1:",
        "had been shown",
    ):
        assert part in printed
    assert te.Replay.load(tmp_path / "dragons-2.json").agents == ["you", "greedy"]

    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    assert tournament(*words) == 0
    assert "You left" in capsys.readouterr().out
    assert tournament("play", "dragon") == tournament("play", "egg", "--seat", 4) == 2


def test_the_rules_say_which_research_options_are_set():
    plain, changed = (Sitting("dragons", [], 0, 0, options) for options in ({}, {"fires": 1}))
    assert "fires = 1" in changed.game.rules().removeprefix(plain.game.rules())
