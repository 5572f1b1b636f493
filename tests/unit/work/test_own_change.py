"""Only the agent's own change is committed and counted."""

import pytest

from tests.rig.bench import writes

KEY = "-----BEGIN PRIVATE KEY-----\nmade up\n"


@pytest.mark.parametrize(
    ("content", "attributes"),
    [(r"a\r\nb\r\n", "text eol=lf"), (r"a\r\nb\n", "text eol=crlf"), (r"a\r\n", "text"), (r"$Id: 1 $\n", "ident")],
)
def test_a_file_that_git_would_convert_is_no_part_of_the_change(bench, content, attributes):
    bench.commit({}, f"printf '{content}' > old.txt")
    bench.sh(f"echo '*.txt {attributes}' > .gitattributes; git add .gitattributes; git commit -qm Attributes")
    bench.start = bench.sh("rm old.txt; git checkout -q old.txt; git rev-parse HEAD")

    assert bench.changed(bench.attempt("touch old.txt; echo new > new.js")) == ["new.js"]
    assert bench.attempt("touch old.txt").tree is None
    assert bench.changed(bench.attempt("echo more >> old.txt")) == ["old.txt"]


LOCK_FILES = (
    *("package-lock.json", "web/pnpm-lock.yaml", "yarn.lock", "bun.lock", "uv.lock", "poetry.lock", "pylock.toml"),
    *("Cargo.lock", "a/go.sum", "Gemfile.lock", "composer.lock", "packages.lock.json", "gradle.lockfile"),
    *("Package.resolved", ".terraform.lock.hcl"),
)


@pytest.mark.parametrize("name", LOCK_FILES)
def test_a_lock_files_lines_do_not_count(bench, name):
    bench.commit({})
    result = bench.attempt(writes(name, ""), f"seq 25000 > {name}; echo 1 > search.js")
    assert (result.failure, sorted(bench.changed(result))) == (None, sorted([name, "search.js"]))


@pytest.mark.parametrize("name", ["search.js", "a.lock/search.js"])
def test_other_lines_do(bench, name):
    bench.commit({})
    assert bench.attempt(writes(name, ""), f"seq 25000 > {name}").failure.fault == "too_large"


def test_new_credential_files_are_left_out_and_named(bench):
    left_out = {
        **dict.fromkeys((".env", "api/.env.local", "deploy/prod.env", "a/.aws/credentials", ".netrc"), "PASSWORD=x\n"),
        **dict.fromkeys(("keys/id_ed25519", "tls/server.key", "gcp/service-account.json"), KEY),
        "web/.npmrc": "//registry.example.com/:_authToken=abc\n",
    }
    kept = {
        **dict.fromkeys((".env.example", "api/.env.sample", "tracked/.env", "src/secrets.py"), "PASSWORD=y\n"),
        ".npmrc": "//registry.example.com/:_authToken=${NPM_TOKEN}\n",
        "tls/ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "tests/fixture.pem": KEY,
    }
    bench.commit({"tracked/.env": "PASSWORD=old\n", "old/.env": "MOVED=1\n"})
    script = [writes(path, text) for path, text in (left_out | kept).items()]

    result = bench.attempt(*script, "git mv old new; git add -f .env", allowed_credential_files=["tests/"])

    assert (result.failure, sorted(result.left_out)) == (None, sorted(left_out))
    assert sorted(bench.changed(result)) == sorted([*kept, "old/.env", "new/.env"])
    assert not any((bench.path / path).exists() for path in left_out)


def test_a_gate_that_leaves_a_git_lock_does_not_lose_the_change(bench):
    bench.commit({})
    result = bench.attempt("echo 1 > a.js", quality_gates={"test": "touch .git/index.lock"})
    assert (result.failure, bench.changed(result)) == (None, ["a.js"])
