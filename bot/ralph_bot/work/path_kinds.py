"""Classifies a file by its path."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__mocks__|__snapshots__|spec|e2e|cypress|testdata|(?:__)?fixtures(?:__)?"
    r"|\w+Test|testFixtures|test[_-]?(?:[uU]tils?|[hH]elpers?|[sS]upport))/"
    r"|(?:^|/)(?:\.?pytest\.(?:ini|toml)|(?:jest|vitest|playwright|cypress)\.(?:config|setup)\.\w+|setupTests\.\w+)$"
    r"|(?:^|/)(?:conftest\.py|tests?\.\w+|test[_-][^/]*)$"
    r"|[._-](?:tests?|spec|cy)\.\w+$|(?:Tests?|IT)\.(?:java|kt)$|\.(?:snap|bats)$"
)
_PROSE = re.compile(
    r"(?i)\.(?:md|mdx|rst|adoc|txt|png|jpe?g|gif|svg|webp)$|^docs?/|(?:^|/)(?:licen[cs]e|notice|authors|changelog)$"
)


def is_test(path: str) -> bool:
    """Return whether the file is a test, or something that only tests use."""
    return bool(_TEST.search(path))


def is_code(path: str) -> bool:
    return not is_test(path) and not _PROSE.search(path)
