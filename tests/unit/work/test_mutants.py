"""Which functions count as changed, and what their trivial versions return."""

import ast

import pytest

from ralph_bot.project.mutants import changed_functions


@pytest.mark.parametrize(
    ("path", "source", "value"),
    [
        ("a.py", 'def f(x):\n\t"é"\n\t# Why.\n\treturn [y for y in x]\n', '["A"]'),
        ("a.py", "def f(x) -> Optional[int]: return g(x)\n", "1"),
        ("a.py", "def f(x):\n    seen = {}\n    return seen\n", '{"A": "A"}'),
        ("a.py", "async def f(x):\n    yield g(x)\n", ""),
        ("a.py", "def f(x):\n    def key(y):\n        return y + 1\n    x.sort(key=key)\n", ""),
        ("a.js", "export const f = (a, b) => a * b;", "1"),
        ("a.js", "class A { f(a) { return a.length === 0; } }", "true"),
        ("a.ts", "export async function f(a: number): Promise<string[]> { return g(a); }", '["A"]'),
        ("a.go", "package a\nfunc (s *S) F() (a, b int, p *S, err error) { return g() }", "1, 1, new(S), nil"),
        ("a.rs", "fn f() -> Result<Option<String>, E> { g() }", 'Ok(Some(String::from("A")))'),
        ("A.java", "class A { java.util.List<String> f() { return g(); } }", "java.util.Collections.emptyList()"),
    ],
)
def test_the_trivial_value_has_the_functions_type(path, source, value):
    (function,) = changed_functions(path, "", source)
    assert function.mutants[0].value == value
    if path.endswith(".py"):
        body = ast.parse(function.mutants[0].source).body[0].body
        assert any(isinstance(statement, ast.Return) for statement in body[:-1])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f(x):\n    return g(x, 'a')\n", 'def h(x: int):\n    """Why."""\n    return g(x, "a",)  # So.\n'),
        ("a.py", "", "class A:\n    def size(self):\n        return self._size\n    def stub(self): ...\n"),
        ("a.rs", "", "#[cfg(test)]\nmod tests { fn helper() -> u8 { g() } #[test] fn t() { helper(); } }"),
        ("A.java", "", "interface A { int f(); }"),
    ],
)
def test_renames_comments_accessors_and_tests_are_not_mutated(path, old, new):
    assert changed_functions(path, old, new) == []


def test_only_the_inner_function_of_an_existing_one_is_mutated():
    old = "function outer() { function inner(a) { return a + 1; } return inner; }"
    assert [found.name for found in changed_functions("a.js", old, old.replace("1", "2"))] == ["inner"]


def test_a_go_method_is_named_with_its_type():
    source = "package a\nfunc (f *Flag[T]) Set(s string) int { return len(s) }\n"
    assert [function.name for function in changed_functions("a.go", "", source)] == ["Flag.Set"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", f"def f(a):\n    return {' + '.join(['a'] * 1500)}\n"),
        ("a.js", f"function f(a) {{ return {'(' * 1500}a{')' * 1500}; }}"),
        ("a.js", "function f() { const $$$ = g(); return $$$; }"),
    ],
    ids=["long", "deep", "dollars"],
)
def test_an_unusual_expression_is_taken_for_text(path, source):
    (function,) = changed_functions(path, "", source)
    assert function.mutants[0].value == '"A"'


def test_a_typescript_setter_returns_no_value():
    (function,) = changed_functions("a.ts", "", "class A { public set x(v) { g(v); } }")
    assert "return ;" in function.mutants[0].source
