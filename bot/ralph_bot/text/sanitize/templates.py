"""The two template engines: one for what is posted, one for prompts."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from ralph_bot.plan.code_span import code_span
from ralph_bot.text.sanitize.escape import escape_markdown, fenced, one_line, shortened, with_visible_characters
from ralph_bot.text.sanitize.spans import spans

# GitHub refuses 65,536 characters. The rest is room for markers and for what people add.
MAX_BODY = 60_000


class Trusted(str):
    """Text that is already safe to post."""


def _finalize(value: object) -> str:
    return value if isinstance(value, Trusted) else escape_markdown(str(value))


def _code(text: object, limit: int = 200) -> str:
    return code_span(one_line(str(text), limit))


def _title_line(text: str, limit: int) -> str:
    """Escape a title, so that `__init__` is not bold and a lone backtick opens nothing. Code spans are kept."""
    line = one_line(text, limit)
    code = [span for span in spans(line) if span.kind == "code"]

    def escaped(mark: re.Match[str]) -> str:
        in_code = any(span.start <= mark.start() < span.end for span in code)
        return mark[0] if in_code else "".join(f"\\{char}" for char in mark[0])

    return re.sub(r"(?<!\\)(?:`|__+)", escaped, line)


def _mention(login: str) -> str:
    return Trusted(f"@{login}" if re.fullmatch(r"[\w-]+", login) else escape_markdown(login))


def _verbatim(text: str, language: str) -> str:
    """Escaping would change a command or a diff. They need none, because GitHub acts on nothing in a code block."""
    return Trusted(fenced(with_visible_characters(text), language))


def _quoted(text: str, limit: int = 4000) -> str:
    """Return a block quote, which also ends any code fence that is left open inside it."""
    return "\n".join(f"> {line}".rstrip() for line in shortened(text.strip(), limit).splitlines())


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(f"ralph_bot.{package}"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        # A process renders each template about once, so optimising costs more than it saves.
        optimized=False,
    )
    environment.filters.update(fenced=fenced, line=one_line, quoted=_quoted, code=_code, shortened=shortened)
    # The terminal renders some of the messages' templates with this engine too.
    environment.filters.update(title_line=_title_line)
    return environment


@cache
def _posts() -> Environment:
    """Return the engine for messages. It escapes every value that is not Trusted, so no template can forget."""
    # An included part must end its line, or what follows joins its block of HTML.
    environment = _environment("text.messages").overlay(finalize=_finalize, keep_trailing_newline=True)
    environment.filters.update(mention=_mention, verbatim=_verbatim)
    environment.filters.update(cell=lambda text: one_line(str(text)).replace("|", "\\|"))
    return environment


def post(template: str, **values: object) -> Trusted:
    return Trusted(_posts().get_template(f"{template}.md.j2").render(values).strip())


def prompt(template: str, package: str = "text.prompts", /, **values: object) -> str:
    """Render a template without escaping. The result must not be posted."""
    return _environment(package).get_template(f"{template}.md.j2").render(values).strip()
