"""Finds the `<promise>` markers with which an agent says that it has finished, or has failed."""

import re

# A marker's text ends at the next marker, so that many unclosed ones take linear time.
MARKER = re.compile(r"<promise>\s*+(COMPLETE|FAILED)\b:?((?:(?!</?promise>).)*+)</promise>", re.DOTALL)
_CONTEXT = 300
_SENTENCE_END = re.compile(r"[.!?][*_`\"')]*\s|\n")
_LATER = re.compile(r"(?i)(?:\b(?:will|shall|would|should|must|if|when|once|until|unless|going to)|['’]ll)\b(?! now)")
_DENIED = re.compile(r"(?i)\b(?:not|never|cannot)\b|n['’]t\b")
_SAYS = r"(?:output|emit|write|say|print|give|send|include|return|claim|use)(?: the)?[ `*\"']*$"
_FAILURE_NOT_MEANT = re.compile(
    rf"(?i)(?:(?:not|n['’]t|never)(?: yet)? |\b(?:if|unless)\b.*\b(?:will|would|ll) ){_SAYS}"
)
_SENTENCE_GOES_ON = re.compile(r"[`*_\"']*,? +[a-z]")


def promises(text: str) -> list[tuple[str, str]]:
    """Return the kind and the text of each marker that the agent gives, and does not merely mention."""
    return [(marker[1], marker[2]) for marker in MARKER.finditer(text) if not _is_mentioned(text, marker)]


def _is_mentioned(text: str, marker: re.Match[str]) -> bool:
    before = _SENTENCE_END.split(text[max(0, marker.start() - _CONTEXT) : marker.start()])[-1]
    goes_on = _SENTENCE_GOES_ON.match(text[marker.end() : marker.end() + _CONTEXT])
    # A failure often comes with words such as "cannot", and to overlook one would let a story pass.
    if marker[1] == "FAILED":
        return bool(_FAILURE_NOT_MEANT.search(before))
    return bool(goes_on or _LATER.search(before) or _DENIED.search(before))
