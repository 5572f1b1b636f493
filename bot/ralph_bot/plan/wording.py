"""Tells what a heading, a label or a sentence is for, from its words."""

import re
from enum import Enum, auto

from ralph_bot.plan import key_aliases

_VERBS = """add adjust allow apply audit avoid build bump cache change check clean configure convert create define
    delete deploy disable display do document drop enable ensure export expose extend extract find fix generate handle
    hide implement import improve install integrate introduce investigate keep let load log make merge migrate move
    parse port prevent print publish record refactor release remove rename render replace reproduce restore retry
    return review rewrite run save send set ship show sort split stop store support switch test translate update
    upgrade use validate verify wire write"""
# Words that may stand before "the" or "all" at the start of a sentence, and are not verbs that ask for work.
_OTHER_WORDS = """about after all also although and are as at because before both but by currently during for from half
    here how if in is now of often on once only or read see since so sometimes that then there these this though today
    under unlike until was what when where while who why with without yet"""
_START = r"(?:^|[.!?:;] )[\W\d]{0,12}(?:(?:please|then|also|first|next|finally|now),? )?"
_COMMAND = re.compile(
    rf"{_START}(?:(?:{'|'.join(_VERBS.split())}) (?!(?:is|are|was|were|has|have|of)\b)\S"
    rf"|(?!(?:{'|'.join(_OTHER_WORDS.split())})\b)[a-z]{{2,20}}(?<!ing)(?<![^s]s) (?:the|an?|all|each|every|it) )",
    re.IGNORECASE | re.MULTILINE,
)
_REQUIREMENT = re.compile(r"(?i)\b(?:must|should|shall|needs?|ha(?:ve|s) to|will|can|wants?|to.?do)\b")
_ENGLISH = re.compile(r"(?i)\b(?:the|are|were|of|and|with|this|that|from|it)\b")
_EXPLANATORY_TITLE = re.compile(
    r"(?i)(?:why|what|who|where|how)\b.*|(?:the |our )?(?:motivation|rationale|purpose|problem(?: statement)?|scope"
    r"|objectives?|vision|about|audience|history|current (?:state|situation|behaviou?r)|prior art|related work"
    r"|alternatives(?: considered)?|(?:further|related|background) reading|see also|references|links|resources|sources"
    r"|appendix.*|glossary|terminology|definitions|legend|faq|credits|acknowledge?ments|contacts?|conclusions?"
    r"|constraints|contents|table of contents)"
)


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


def gives_a_command(text: str) -> bool:
    """Return whether a sentence in the text is in the imperative, as in "Add a test"."""
    return bool(_COMMAND.search(text))


def is_explanatory_title(title: str) -> bool:
    return bool(_EXPLANATORY_TITLE.fullmatch(title.strip(" ?:.")))


def only_states_facts(text: str) -> bool:
    """Return whether the text is English, and has no command and no word such as "must"."""
    return bool(_ENGLISH.search(text)) and not (_REQUIREMENT.search(text) or gives_a_command(text))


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
