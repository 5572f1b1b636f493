"""Classifies a file by its path."""

import re

_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__mocks__|__snapshots__|__fixtures__|spec|e2e|cypress|testdata"
    r"|testFixtures|test[_-]?(?:[uU]tils?|[hH]elpers?|[sS]upport))/"
    # A Gradle source set, such as src/integrationTest/java/, and a .NET test project, such as Shop.UnitTests/.
    r"|(?:^|/)src/\w+Test/(?:java|kotlin|groovy|scala|resources)/|\.\w*Tests?/|^fixtures/"
    r"|(?:^|/)(?:\.?pytest\.(?:ini|toml)|(?:jest|vitest|playwright|cypress)\.(?:config|setup)\.\w+|setupTests\.\w+)$"
    r"|(?:^|/)(?:conftest\.py|tests?\.\w+|test[_-][^/]*)$"
    r"|[._-](?:tests?|spec|cy)\.\w+$|\.(?:snap|bats)$"
)
_TEST_CLASS = re.compile(r"(?:Tests?|IT)\.(?:java|kt)$|(?:Tests|[a-z\d]Test)\.cs$")
_PRODUCT_FOLDERS = ("src", "app", "lib")
_SOURCE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|rb|cs)$")
_PROSE = re.compile(
    r"(?i)\.(?:md|mdx|rst|adoc|txt|png|jpe?g|gif|svg|webp)$|^docs?/|(?:^|/)(?:licen[cs]e|notice|authors|changelog)$"
)
# This is stricter, because such a change needs no test, and `requirements.txt` or `docs/conf.py` does.
_DOCUMENTATION = re.compile(
    r"(?i)\.(?:md|mdx|markdown|rst|adoc)$|^docs?/(?!.*requirements).*\.(?:txt|png|jpe?g|gif|svg|webp)$"
    r"|(?:^|/)(?:readme|licen[cs]e|notice|authors|changelog)(?:\.txt)?$"
)
# A repository has these before its project is created: settings, specifications, and another Ralph tool's files.
_PREPARATION = re.compile(
    r"(?i)^\.|^specs/|\.pdf$|(?:^|/)(?:ralph/|prd\.json|ralph\.json|(?:loop|[\w-]*ralph[\w-]*)\.sh|licen[cs]e-|copying$)"
)


def is_test(path: str) -> bool:
    """Return whether the file is a test, or something that only tests use."""
    folders = path.split("/")[:-1]
    if "fixtures" in folders and set(folders).isdisjoint(_PRODUCT_FOLDERS) and not is_source(path):
        return True
    return bool(_TEST.search(path) or (_TEST_CLASS.search(path) and "/src/main/" not in f"/{path}"))


def is_source(path: str) -> bool:
    """Return whether the file is in a language whose tests Ralph can read."""
    return bool(_SOURCE.search(path))


def is_documentation(path: str) -> bool:
    return bool(_DOCUMENTATION.search(path))


def is_product(path: str) -> bool:
    return not (is_test(path) or is_documentation(path))


def is_code(path: str) -> bool:
    return not is_test(path) and not _PROSE.search(path)


def is_part_of_a_project(path: str) -> bool:
    return (is_code(path) or is_test(path)) and not _PREPARATION.search(path)
