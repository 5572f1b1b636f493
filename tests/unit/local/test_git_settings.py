"""Checkouts that people have set up in their own way."""

import os
import signal

from tests.rig.laptop import prd


def test_a_sparse_checkout_gets_new_files_outside_its_folders_and_loses_none(laptop, agent):
    laptop.commit({"prd.json": prd("Add"), "app/main.txt": "main\n", "lib/old.txt": "old\n"})
    laptop.git("sparse-checkout", "set", "app", ".ralph")
    agent.once("story", "echo more >> app/main.txt", laptop.hang())
    agent.once("story", "mkdir docs", "echo new > docs/new.txt")
    running = laptop.start("run")
    laptop.hung()
    os.killpg(running.pid, signal.SIGINT)
    running.result()

    laptop.expect(0, "run")

    changed = laptop.git("diff", "--name-only", "main").split()
    assert changed == ["app/main.txt", "docs/new.txt", "prd.json", "progress.txt"]


def test_safecrlf_does_not_refuse_the_agents_line_ends(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    laptop.git("config", "core.autocrlf", "input")
    laptop.git("config", "core.safecrlf", "true")
    agent.once("story", r"printf 'one\r\n' > one.txt")

    laptop.expect(0, "run")

    assert laptop.git("show", "HEAD:one.txt") == "one"


def test_the_persons_file_of_excludes_may_start_with_a_byte_order_mark(laptop):
    laptop.commit({"prd.json": prd("Add")})
    laptop.write({"../ignore": "\ufeff.env\r\n", ".env": "KEY=mine\n"})
    laptop.git("config", "core.excludesFile", "../ignore")

    laptop.expect(0, "run")

    assert laptop.git("ls-files", ".env") == ""
