"""Putting a prompt together from the rules, the earlier turns and a question, within a limit."""

from collections import deque
from collections.abc import Iterable
from typing import Self

from tournament_env.policies.text.replies import without_thoughts

Message = tuple[str, str]  # A role, and what it says.
KEPT_OF_REPLY = 1000  # Characters. Else one rambling reply could push out every earlier turn.
_RETRY_ROOM = 500  # A first prompt leaves room for a correction and the end of the bad reply.
_GAP, _REPLY = "\n\n", "Your reply: "


class Prompt(str):
    """The whole prompt as text. `messages` has the same in the form that chat models take."""

    _messages: tuple[Message, ...]

    def __new__(cls, messages: Iterable[Message]) -> Self:
        messages = tuple(messages)
        prompt = super().__new__(cls, _GAP.join(map(_as_text, messages)))
        prompt._messages = messages
        return prompt

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Prompt, (self._messages,)

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": role, "content": content} for role, content in self._messages]


def _as_text(message: Message) -> str:
    role, content = message
    return _REPLY * (role == "assistant") + content


def _length(messages: Iterable[Message]) -> int:
    return sum(len(_as_text(message)) + len(_GAP) for message in messages)


def _kept(reply: str, room: int = KEPT_OF_REPLY) -> Message:
    # Some chat services refuse an empty message.
    return "assistant", without_thoughts(reply).strip()[-min(room, KEPT_OF_REPLY) :] or "(nothing)"


class Conversation:
    """One seat's turns in one game. No prompt that it makes is longer than `limit` characters."""

    def __init__(self, instructions: str, limit: int) -> None:
        self._first: Message = ("system", instructions)
        self._limit = limit
        self._turns: deque[tuple[Message, Message]] = deque()

    def ask(self, question: str) -> Prompt:
        last = [("user", question)]
        if (needed := _length([self._first, *last]) + _RETRY_ROOM) > self._limit:
            raise ValueError(
                f"The rules and this position need a prompt of {needed:,} characters, and "
                f"max_characters is {self._limit:,}. Raise it."
            )
        return self._ending_with(last)

    def ask_again(self, question: str, reply: str, correction: str) -> Prompt:
        before, after = ("user", question), ("user", correction)
        room = self._limit - _length([self._first, before, ("assistant", ""), after])
        return self._ending_with([before, _kept(reply, room), after])

    def remember(self, note: str, reply: str) -> None:
        self._turns.append((("user", note), _kept(reply)))
        while sum(map(_length, self._turns)) > self._limit:
            self._turns.popleft()

    def _ending_with(self, last: list[Message]) -> Prompt:
        room, earlier = self._limit - _length([self._first, *last]), deque[Message]()
        for turn in reversed(self._turns):
            if (room := room - _length(turn)) < 0:
                break
            earlier.extendleft(reversed(turn))
        return Prompt([self._first, *earlier, *last])
