"""Tells English text that asks for work from text that only explains or offers a choice."""

import re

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


def gives_a_command(text: str) -> bool:
    """Return whether a sentence in the text is in the imperative, as in "Add a test"."""
    return bool(_COMMAND.search(text))


def is_explanatory_title(title: str) -> bool:
    return bool(_EXPLANATORY_TITLE.fullmatch(title.strip(" ?:.")))


def only_states_facts(text: str) -> bool:
    """Return whether the text is English, and has no command and no word such as "must"."""
    return bool(_ENGLISH.search(text)) and not (_REQUIREMENT.search(text) or gives_a_command(text))
