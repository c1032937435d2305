"""Finding the action in a reply, however it is dressed. Where a reader would be unsure, so are we.

A reply is cut into sentences of plain words and numbers, which drops Markdown, JSON and the like.
What follows a label such as "Action:" decides. Without one, the reply must point to one action.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

MAX_REPLY = 1_000_000  # Characters.
Words = tuple[str, ...]

_WORD = re.compile(r"[^\W\d_]+|(?<![\w-])-\d+|\d+(?:\.\d+)?|[:=>,/]")
_NUMBER = re.compile(r"-?\d")
_SENTENCE_END = re.compile(r"(?<!\d)\.|\.(?!\d)|[!?;\n\r。]")
_LABEL_ENDS = {":", "=", ">", "is"}
_LABELS = ({"action"}, {"answer", "move", "choice", "decision"})  # The surer come first.
# These may stand between a verb and its numbers.
_FILLERS = {":", "=", ">", ",", "the", "a", "my", "over", "up", "face", "down", "card", "tile"}
_FILLERS |= {"cell", "position", "number", "index", "slot", "square", "at", "in", "on", "to", "of"}
_FILLERS |= {"player", "seat", "row", "column", "col", "and", "then", "walk", "s", "pool", "board"}
_ALTERNATIVES = {"or", "and", ",", "/"}
_NEGATIONS = {"not", "t", "never", "avoid", "cannot", "instead", "than"}  # "t" is from "won't".
_CONCLUSIONS = {"will", "ll", "so", "therefore", "let", "choose", "pick", "final", "finally"}


class Reading(NamedTuple):
    """Either the name of a legal action, or a sentence that says why there is none."""

    action: str | None
    problem: str | None = None


class _Mention(NamedTuple):
    name: str
    start: int
    is_one_of_several: bool  # As in "flip 3 or 5".


def without_thoughts(reply: str) -> str:
    """Reasoning models think aloud between tags. A template may supply the first of them."""
    return reply.rpartition("</think>")[2].partition("<think>")[0]


def read(reply: str, legal: Collection[str], verbs: Iterable[str]) -> Reading:
    """`verbs` are all that the game has, so that an action which is not legal now is noticed."""
    if len(reply) > MAX_REPLY:
        return Reading(None, f"It is longer than {MAX_REPLY:,} characters.")
    if not reply.strip():
        return Reading(None, "It is empty.")
    sentences = list(filter(None, map(_words, _SENTENCE_END.split(without_thoughts(reply)))))
    grammar = _Grammar(legal, verbs)
    meant = grammar.labelled(sentences) or grammar.unlabelled(sentences)
    if not meant:
        return Reading(None, "It names no action.")
    if meant[0].is_one_of_several or len({mention.name for mention in meant}) > 1:
        return Reading(None, "It names more than one action.")
    if meant[0].name not in legal:
        return Reading(None, f'"{meant[0].name[:40]}" is not a legal action now.')
    return Reading(meant[0].name)


def _words(text: str) -> Words:
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return tuple(str(int(w)) if w.isdecimal() and len(w) < 10 else w for w in words)


class _Grammar:
    """The forms that an action has in one position: a verb, and so many numbers."""

    def __init__(self, legal: Collection[str], verbs: Iterable[str]) -> None:
        self._legal = legal
        self._counts = {name.split()[0]: len(name.split()) - 1 for name in legal}
        self._verbs = {_words(verb): verb for verb in verbs}
        self._verbs |= {("flipping",): "flip", ("flips",): "flip", ("forgetting",): "forget"}
        self._starts = {words[0] for words in self._verbs if words}

    def labelled(self, sentences: list[Words]) -> list[_Mention]:
        """The first action after the last label that has one. It may be on the next line."""
        for labels in _LABELS:
            for sentence, following in reversed(list(pairwise([*sentences, ()]))):
                ends = [
                    index + 2
                    for index, (word, after) in enumerate(pairwise(sentence))
                    if word in labels and after in _LABEL_ENDS
                ]
                for end, limit in reversed(list(pairwise([*ends, len(sentence)]))):
                    rest = sentence[end:limit] or following
                    if found := self._mentions(rest)[:1] or self._bare(rest):
                        return found
        return []

    def unlabelled(self, sentences: list[Words]) -> list[_Mention]:
        if len(sentences) == 1 and (bare := self._bare(sentences[0])):
            return bare
        found = [(words, mentions) for words in sentences if (mentions := self._mentions(words))]
        if not found:
            return []
        words, last = found[-1]
        if len(last) == 1 and _CONCLUSIONS & set(words[: last[0].start]):
            return last
        every = [mention for _, mentions in found for mention in mentions]
        alone = [mentions[0] for words, mentions in found if words == _words(mentions[0].name)]
        return alone or [mention for mention in every if mention.name in self._legal] or every

    def _bare(self, words: Words) -> list[_Mention]:
        """Numbers with no verb, as in "cell 12", if only one verb could take them."""
        numbers = [word for word in words if word not in _FILLERS]
        verbs = [verb for verb, count in self._counts.items() if count == len(numbers)]
        if not numbers or len(verbs) != 1 or not all(map(_NUMBER.match, numbers)):
            return []
        return [_Mention(" ".join([*verbs, *numbers]), 0, False)]

    def _mentions(self, words: Words) -> list[_Mention]:
        return [
            mention
            for start, word in enumerate(words)
            if word in self._starts and not _NEGATIONS & set(words[max(start - 2, 0) : start])
            for mention in self._mentions_at(words, start)
        ]

    def _mentions_at(self, words: Words, start: int) -> Iterator[_Mention]:
        spellings = [each for each in self._verbs if words[start : start + len(each)] == each]
        if not any(spellings):
            return
        spelling = max(spellings, key=len)
        verb, at, numbers = self._verbs[spelling], start + len(spelling), list[str]()
        count = self._counts.get(verb, 1)
        while len(numbers) < count and at < min(len(words), start + 40):
            if _NUMBER.match(words[at]):
                numbers.append(words[at])
            elif words[at] not in _FILLERS:
                break
            at += 1
        if len(numbers) == count:
            joiner, other, *_ = (*words[at : at + 2], "", "")
            is_open = joiner in _ALTERNATIVES and bool(_NUMBER.match(other) or other == verb)
            yield _Mention(" ".join([verb, *numbers]), start, is_open)
