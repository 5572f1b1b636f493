"""Reads the values of parsed JSON or YAML, whatever their type."""

from typing import Any

from ralph_bot.plan import key_aliases


def value_of(entry: object, *spellings: str) -> Any:
    if not isinstance(entry, dict) or (key := key_aliases.key_for(entry, spellings)) is None:
        return None
    return entry[key]


def text_of(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(texts_of(value))
    if isinstance(value, dict):
        key = key_aliases.key_for(value, ("description", "text", "criterion", "title", "cmd", "command"))
        # In YAML, `- Status: 200` is an object that its author took for a sentence.
        return (
            text_of(value[key])
            if key and value[key]
            else "; ".join(f"{label}: {text_of(item)}" for label, item in value.items())
        )
    return "" if value is None else str(value).strip()


def texts_of(value: object) -> list[str]:
    return [text for item in (value if isinstance(value, list) else [value]) if (text := text_of(item))]
