"""Classifies a heading, or a label such as `**Acceptance criteria:**`."""

import re
from enum import Enum, auto

from ralph_bot.plan import key_aliases


class Label(Enum):
    DESCRIPTION = auto()
    CRITERIA = auto()
    PRIORITY = auto()
    DEPENDENCIES = auto()
    VERIFY = auto()
    STATUS = auto()
    NOTES = auto()
    # A section that binds or explains the whole plan, and one that lists work.
    BACKGROUND = auto()
    WORK = auto()
    OTHER = auto()


_WORDS = {
    Label.DESCRIPTION: r"description|descripción|descrição|descrizione|beschreibung|beschrijving|opis|описание"
    r"|描述|説明|설명",
    Label.CRITERIA: r"acceptance(?: criteri(?:a|on)| tests)?(?: \(.*\))?|ac|criteria|done when"
    r"|(?:crit[eéè]r|kr[iy]ter|критери)\w* (?:d.|de |di |de l.)?(?:ac|ak|при)\w*"
    r"|(?:akzeptanz|abnahme|acceptatie|acceptans)[ck]riteri\w+|kabul kriterleri"
    r"|[验驗]收(?:标准|標準|条件)|受け?入れ?(?:基準|条件)|完了条件|(?:인수|수용) ?(?:기준|조건)",
    Label.PRIORITY: r"priorit(?:y|é|ät|à)|prioridade?|приоритет|优先级|優先度",
    Label.DEPENDENCIES: r"depends ?on|dependencies|blocked by",
    Label.VERIFY: r"verify|validate|backpressure",
    Label.STATUS: r"status|passes",
    Label.NOTES: r"notes?",
    Label.BACKGROUND: r"(?:success|exit|completion) (?:criteria|metrics)|definition of done|(?:non.?)?goals?"
    r"|out.of.scope|open questions|introduction|overview|summary|background|context|quality gates|assumptions|risks"
    r"|(?:non.)?functional requirements|(?:technical|design) considerations|expected behaviou?r|erfolgskriterien"
    r"|(?:crit[eéè]r|критери)\w* (?:de |di )?(?:réussite|succ?[eè]ss?o?|éxito|успеха)|成功[标基][准準]",
    Label.WORK: r".*(?:\bprior[ie][td]|приоритет|优先|優先).*|p\d\b.*|(?:phase|sprint|milestone|week)\b.*"
    r"|(?:(?:open|remaining|sub|implementation).?)?(?:tasks?|to.?dos?)(?: list)?|backlog|completed?|done|in progress"
    r"|(?:fix )?plan|tâches|aufgaben|tareas|задачи|任务|タスク",
}
_PATTERNS = {label: re.compile(words, re.IGNORECASE) for label, words in _WORDS.items()}
_LINE = re.compile(
    r"\s{0,8}(?:- )?(?P<open>\*\*|__|[*_])?(?P<name>[^:：*_`\[]{1,50})"
    r"(?:[:：](?(open)(?P=open))|(?(open)(?P=open)) ?(?:[:：]|$))(?P<rest>.*)"
)


def label_of(title: str) -> Label:
    words = re.sub(r"^[\W\d_]+", "", title[:100]).strip("*_:： ")
    known = next((label for label, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)
    return known or (Label.WORK if words and key_aliases.urgency(words) is not None else Label.OTHER)


def labelled(line: str) -> tuple[Label, str] | None:
    """Return the label that starts the line, and the text after it."""
    if not (match := _LINE.fullmatch(line)):
        return None
    label, rest = label_of(match["name"]), match["rest"].strip()
    is_marked = match["open"] or line.endswith((":", "："))
    if label in (Label.OTHER, Label.WORK, Label.BACKGROUND) and not is_marked and (rest or label is Label.OTHER):
        return None
    return label, rest
