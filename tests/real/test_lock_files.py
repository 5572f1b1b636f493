"""Real package managers regenerate a lock file that conflicts. Every dependency is local, so none needs a network."""

import json
import zipfile

import pytest

from tests.rig.bench import Bench

SIDES = ("ours", "theirs")


def npm(bench):
    def package(name):
        return {f"libs/{name}/package.json": json.dumps({"name": name, "version": "1.0.0"})}

    bench.env["NPM_CONFIG_OFFLINE"] = "true"
    root = {"package.json": json.dumps({"name": "app", "private": True, "workspaces": ["libs/*"]})}
    return "package-lock.json", "npm install", "npm ci", root | package("first"), *map(package, SIDES)


def cargo(bench):
    def crate(name):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
        return {f"libs/{name}/Cargo.toml": manifest, f"libs/{name}/src/lib.rs": ""}

    bench.env["CARGO_NET_OFFLINE"] = "true"
    root = {"Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["libs/*"]\n'}
    return "Cargo.lock", "cargo generate-lockfile", "cargo tree --locked", root | crate("first"), *map(crate, SIDES)


def go(bench):
    """The first and the last module are raised on one side each, so only their lines in go.sum are neighbours."""
    proxy = bench.outside / "proxy"
    bench.env |= {"GOPROXY": proxy.as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    for name in SIDES:
        (folder := proxy / f"example.com/{name}/@v").mkdir(parents=True)
        for version in ("v1.0.0", "v1.1.0"):
            (folder / f"{version}.mod").write_text(f"module example.com/{name}\n")
            with zipfile.ZipFile(folder / f"{version}.zip", "w") as archive:
                archive.writestr(f"example.com/{name}@{version}/lib.go", f"package {name}\n")

    def module(raised=None):
        lines = [f"require example.com/{name} v1.{int(name == raised)}.0\n" for name in SIDES]
        return {"go.mod": "\n".join(["module app\n\ngo 1.21\n", *lines])}

    source = {"app.go": "package app\n" + "".join(f'import _ "example.com/{name}"\n' for name in SIDES)}
    return "go.sum", "go mod tidy", "go mod tidy -diff", source | module(), *map(module, SIDES)


def merge_with(bench, lock, install, check, ancestor, ours, theirs):
    install += " >&2"
    fork = bench.commit({".gitignore": "node_modules\n", **ancestor}, install)
    head = bench.commit(theirs, install)
    bench.sh(f"git checkout -q -b work {fork}")
    bench.commit(ours, install)

    ticket = {"base": head, "merge_base": fork, "may_use_agent": False}
    result = bench.attempt(step="merge", ticket=ticket, quality_gates={"locked": check})

    assert (result.failure, result.agent_ran) == (None, False), bench.lines
    assert f"Regenerating {lock}" in bench.phases
    assert all(name in bench.file(result, lock).decode() for name in SIDES)
    assert set(bench.changed(result)) == {lock, *theirs}


@pytest.mark.parametrize("project", [npm, cargo, go])
def test_the_merged_lock_file_passes_the_tools_own_check(tmp_path, project):
    bench = Bench(tmp_path).with_toolchains()
    merge_with(bench, *project(bench))
