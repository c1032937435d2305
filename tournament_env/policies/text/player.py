"""A text agent in its seat: it asks, reads the reply, asks once more if need be, and counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tournament_env.engine.agents import NoActionError
from tournament_env.kit.layout import Layout
from tournament_env.policies.text import questions, replies
from tournament_env.policies.text.calls import Caller, CallError
from tournament_env.policies.text.prompts import Conversation, Prompt
from tournament_env.policies.text.transcript import Transcript
from tournament_env.policies.text.venue import Venue

EXAMPLES, EXAMPLE_LENGTH = 3, 200  # Of bad replies, for reports.
_REPLACED = "Your last reply could not be used, so a random legal action was made in its place."


@dataclass(eq=False)
class Settings:
    """What `text_agent` was given. All of an agent's players share it."""

    name: str
    caller: Caller
    conversation: bool
    max_characters: int
    transcript: Path | None
    quiet: bool
    unfinished: Path | None = None  # The temporary transcript of a job that stopped.

    def __deepcopy__(self, _: dict[int, Any]) -> "Settings":
        return self  # The function may hold a whole model.


@dataclass
class _Game:
    number: int
    conversation: Conversation
    turn: int = 0
    was_replaced: bool = False


@dataclass
class _Decision:
    row: int
    game: _Game
    question: questions.Question
    prompt: Prompt
    attempt: int = 1
    reply: str = ""
    action: str | None = None
    problem: str | None = None


class TextPlayer:
    """After two bad replies it returns a forbidden action, which the engine replaces and counts."""

    def __init__(self, settings: Settings, layout: Layout, num_games: int) -> None:
        self.settings, self.stateful, self._layout = settings, settings.conversation, layout
        self._instructions = questions.instructions(layout, settings.conversation)
        self._games: dict[int, _Game] = {}
        self._numbers, self._games_begun = np.arange(num_games), 0
        self._venue: Venue | None = None
        self._first_game = 0
        self.decisions, self.retried = np.zeros((2, num_games), np.int64)
        self.bad_replies: list[dict[str, Any]] = []

    def enter(self, venue: Venue, first_game: int) -> None:
        self._venue, self._first_game = venue, first_game

    def reset(self, games: np.ndarray) -> None:
        for row in np.asarray(games).tolist():
            self._games.pop(row, None)
            self._numbers[row], self._games_begun = self._games_begun, self._games_begun + 1

    def act(self, observations: np.ndarray, masks: np.ndarray, games: np.ndarray) -> np.ndarray:
        rows = zip(np.asarray(games).tolist(), observations, masks, strict=True)
        decisions = [self._decision(*row) for row in rows]
        self._ask(decisions, len(decisions))
        again = [each for each in decisions if each.action is None]
        for each in again:
            self._note_bad(each)
            correction = questions.correction(each.problem or "")
            conversation = each.game.conversation
            each.prompt = conversation.ask_again(each.question.text, each.reply, correction)
            each.attempt = 2
        self._ask(again, len(decisions))
        return np.array([self._conclude(each) for each in decisions], np.int64)

    @property
    def venue(self) -> Venue:
        if self._venue is None:
            settings = self.settings
            labels = labels_for(settings.name, settings, self._layout)
            transcript = Transcript(settings.transcript) if settings.transcript else None
            self._venue = Venue(labels, settings.quiet, transcript)
        return self._venue

    def _decision(self, row: int, observation: np.ndarray, mask: np.ndarray) -> _Decision:
        if row not in self._games:
            conversation = Conversation(self._instructions, self.settings.max_characters)
            self._games[row] = _Game(self._first_game + int(self._numbers[row]), conversation)
        if not np.any(mask):
            raise ValueError("A text agent was given no legal action. Ask it on its turn only.")
        game = self._games[row]
        news = _REPLACED * (game.was_replaced and self.stateful)
        question = questions.question(self._layout, np.asarray(observation), mask, news)
        try:
            return _Decision(row, game, question, game.conversation.ask(question.text))
        except ValueError as error:
            raise NoActionError(row, str(error)) from None

    def _call(self, decision: _Decision) -> dict[str, Any]:
        return self.venue.labels | {
            "game": decision.game.number,
            "seat": decision.question.seat,
            "turn": decision.game.turn,
            "attempt": decision.attempt,
            "prompt": decision.prompt,
        }

    def _ask(self, decisions: list[_Decision], games_in_play: int) -> None:
        venue = self.venue
        new = [each for each in decisions if not self._take_stored(each)]
        if len(new) < len(decisions):
            venue.note_reuse()
        if new and not venue.may_call:
            raise NoActionError(
                new[0].row,
                "The transcript has no reply to this prompt, and a finished game is never put to "
                "the model again. The transcript or another player has changed since. Put back "
                "what changed, or play the job anew in another folder.",
            )

        def keep(index: int, reply: str, seconds: float) -> None:
            self._read(decision := new[index], reply)
            if venue.transcript is not None:
                outcome = {"reply": reply, "action": decision.action, "problem": decision.problem}
                try:
                    venue.transcript.add(self._call(decision) | outcome | {"seconds": seconds})
                except ValueError as error:
                    raise CallError(index, str(error)) from None
                # A copy of this job may have been answered first, and both must play the same game.
                self._take_stored(decision)
            venue.note_call(games_in_play)

        try:
            self.settings.caller.answer([each.prompt for each in new], keep)
        except CallError as error:
            raise NoActionError(new[error.index].row, str(error)) from error.__cause__

    def _take_stored(self, decision: _Decision) -> bool:
        if (reply := self.venue.stored_reply(self._call(decision))) is not None:
            self._read(decision, reply)
        return reply is not None

    def _read(self, decision: _Decision, reply: str) -> None:
        reading = replies.read(reply, decision.question.legal, self._layout.actions)
        decision.reply, decision.action, decision.problem = reply, *reading

    def _note_bad(self, decision: _Decision) -> None:
        if len(self.bad_replies) < EXAMPLES:
            where = {"game": decision.game.number, "turn": decision.game.turn}
            said = {"reply": decision.reply[:EXAMPLE_LENGTH], "problem": decision.problem}
            self.bad_replies.append(where | said)

    def _conclude(self, decision: _Decision) -> int:
        game, legal = decision.game, decision.question.legal
        if decision.action is None and self.venue.is_strict:
            raise NoActionError(
                decision.row,
                f"Its second reply could not be used either, and the match is strict. "
                f"{decision.problem}",
            )
        game.turn, game.was_replaced = game.turn + 1, decision.action is None
        self.decisions[decision.row] += 1
        self.retried[decision.row] += decision.attempt > 1
        if self.stateful:
            game.conversation.remember(decision.question.note, decision.reply)
        if decision.action is not None:
            return legal[decision.action]
        # A seat is never offered both to flip and to forget.
        flip, forget = self._layout.actions["flip"], self._layout.actions["forget"]
        return flip.start if any(action in forget for action in legal.values()) else forget.start


def labels_for(agent: str, settings: Settings, layout: Layout) -> dict[str, Any]:
    """`agent` is the entrant's name, which may be `module:attribute` whatever model is behind it.

    A match fills in the last three labels.
    """
    return {
        "agent": agent,
        "model": settings.name,
        "env": layout.game.env_id,
        "options": layout.options,
    } | dict.fromkeys(("seed", "deals", "match"))
