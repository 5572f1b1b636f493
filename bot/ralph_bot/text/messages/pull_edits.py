"""Works out how to update a pull request without undoing what people have done to its title, body and labels.

The body has a hidden record, in digests, of what Ralph last wanted. It is written in one request with the title and the
body, so the three always agree.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from pydantic import Field, ValidationError

from ralph_bot.loop.model.pull_text import PullText
from ralph_bot.model import Model, digest
from ralph_bot.text.messages.commits import pull_title
from ralph_bot.text.messages.markers import BODY_END, BODY_START
from ralph_bot.text.messages.pull import pull_body
from ralph_bot.text.messages.pull_template import filled_template
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.templates import MAX_BODY

_TOO_LONG = 65_000
_RECORD = re.compile(r"<!-- ralph:wrote (\{[^<>\n]*\}) -->\r?\n?")
# A block is a paragraph, a box or a marker, with the line breaks before it.
_BLOCK_START = re.compile(
    rf"(?<![\r\n])(?=\r?\n\r?\n|\r?\n[ \t]*+[-*+] \[[ xX]\]|[\r\n]*+(?:{BODY_START}|{BODY_END}))"
    rf"|(?<={BODY_START})|(?<={BODY_END})"
)


class _Record(Model):
    title: str
    blocks: str = ""
    labels: list[str] = Field(default_factory=list)
    requests: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class PullEditor:
    view: LoopView
    template: str
    conventional: bool

    def first_text(self) -> tuple[str, str]:
        """Return the title and the body of a new pull request. Its labels follow when it exists."""
        title = pull_title(self.view.state, self.view.config, self.conventional)
        return title, self._body("", [], _Record(title=_key(title)))

    def text(self, title: str, body: str) -> tuple[str, str]:
        """Return the new title and body. The labels must be changed first, because the body records them as done."""
        last, text = self._last_record(body), self.view.state.pull_text
        wanted = pull_title(self.view.state, self.view.config, self.conventional)
        record = _Record(title=_key(wanted), labels=list(map(_label_key, text.labels or ())), requests=text.requests)
        is_ralphs = _key(title) == last.title or self._is_requested("title", last)
        return wanted if is_ralphs else title, self._body(body, last.blocks.split(), record)

    def label_changes(self, body: str, present: Sequence[str], allowed: Collection[str]) -> tuple[list[str], list[str]]:
        """Return the labels to add and to remove. What a person has added or removed stays so, unless they ask."""
        last, wanted = self._last_record(body), self.view.state.pull_text.labels or []
        is_requested, has = self._is_requested("labels", last), set(map(_label_key, present))
        permitted, kept = set(map(_label_key, allowed)), set(map(_label_key, wanted))
        addable = permitted - has.union(() if is_requested else last.labels)
        removable = (permitted if is_requested else set(last.labels)) - kept
        added = [label for label in wanted if _label_key(label) in addable]
        return added, [label for label in present if _label_key(label) in removable]

    def _is_requested(self, part: str, last: _Record) -> bool:
        return self.view.state.pull_text.requests.get(part) not in (None, last.requests.get(part))

    def _last_record(self, body: str) -> _Record:
        """With no record, Ralph's text is what lies between its markers, and what it writes without an answer."""
        try:
            return _Record.model_validate_json("".join(_RECORD.findall(body)[:1]))
        except ValidationError:
            plain = LoopView(self.view.state.model_copy(update={"pull_text": PullText()}), self.view.config)
        _, started, section = body.rpartition(BODY_END)[0].rpartition(BODY_START)
        own = (f"{BODY_START}{section}{BODY_END}\n\n" if started else "") + filled_template(plain, self.template)
        title = pull_title(plain.state, plain.config, self.conventional)
        return _Record(title=_key(title), blocks=" ".join(map(_key, _blocks(own))))

    def _body(self, current: str, last: list[str], record: _Record) -> str:
        """Write in as much detail as fits beside people's text."""
        for room in (MAX_BODY, MAX_BODY // 3, MAX_BODY // 15):
            wanted = _blocks(pull_body(self.view, self.template, room))
            record.blocks = " ".join(map(_key, wanted))
            body = "".join(_merged(last, wanted, _blocks(_RECORD.sub("", current)))).strip()
            # The workflow knows Ralph's pull requests by this marker.
            body = body if BODY_START in body else f"{BODY_START}\n{body}"
            before, _, after = (body if BODY_END in body else f"{body}\n\n{BODY_END}").partition(BODY_END)
            if len(body := f"{before}<!-- ralph:wrote {record.model_dump_json()} -->\n{BODY_END}{after}") <= _TOO_LONG:
                return body
        return current


def _key(text: str) -> str:
    return digest(" ".join(text.split()))[:6]


def _label_key(label: str) -> str:
    return _key(label.lower())


def _blocks(text: str) -> list[str]:
    return [block for block in _BLOCK_START.split(f"\n\n{text.strip()}") if block.strip()]


def _merged(last: list[str], wanted: list[str], current: list[str]) -> list[str]:
    """Apply Ralph's changes since the digests in `last` to the current blocks. Where both changed one, both stay."""
    if (keys := list(map(_key, current))) == last:
        return wanted
    matches = SequenceMatcher(None, last, keys, autojunk=False).get_matching_blocks()
    places = {match.a + offset: match.b + offset for match in matches for offset in range(match.size)}
    inserted: list[list[str]] = [[] for _ in range(len(current) + 1)]
    kept, by_people = [*current, ""], set(keys) - set(last)
    changes = SequenceMatcher(None, last, list(map(_key, wanted)), autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in (change for change in changes if change[0] != "equal"):
        was_edited = any(index not in places for index in range(start, end))
        place = next((places[index] for index in range(start, len(last)) if index in places), len(current))
        inserted[place] += [
            block for block in wanted[new_start:new_end] if not (was_edited and _key(block) in by_people)
        ]
        for index in places.keys() & range(start, end):
            kept[places[index]] = ""
    return [block for new, old in zip(inserted, kept, strict=True) for block in (*new, old)]
