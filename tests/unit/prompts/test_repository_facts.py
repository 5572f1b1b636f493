"""The first prompt names the repository's instruction files, and says what Ralph will refuse."""

import pytest

from tests.rig.laptop import prd

SAVE_PROMPT = 'cat > "$OUTSIDE/prompt"'
MANY = {f"apps/app-{n}/AGENTS.md": "Rules" for n in range(40)}


def first_prompt(bench, files, **options):
    bench.commit(files)
    bench.attempt(SAVE_PROMPT, **options)
    return (bench.outside / "prompt").read_text()


@pytest.mark.parametrize("others", [{}, MANY], ids=["few", "many"])
def test_the_instructions_above_a_packages_plan_are_named(laptop, agent, others):
    own = {"AGENTS.md": "Use tabs.", "packages/CLAUDE.md": "Rules", "packages/web/AGENTS.md": "Rules"}
    laptop.commit({"packages/web/prd.json": prd("Add widgets"), **own, **others})

    laptop.expect(0, "run", "packages/web/prd.json")

    assert "Use tabs." in agent.prompts[0]
    assert all("packages/CLAUDE.md, packages/web/AGENTS.md" in prompt for prompt in agent.prompts)


def test_among_many_those_above_the_storys_files_are_named(bench):
    bench.story.description = "Files: `web/src/deep/page.ts`"

    prompt = first_prompt(bench, {**MANY, "web/src/deep/AGENTS.md": "Rules", "web/src/other/AGENTS.md": "Rules"})

    assert "web/src/deep/AGENTS.md" in prompt and "web/src/other" not in prompt


@pytest.mark.parametrize("step", ["story", "plan"])
def test_what_will_be_refused_is_said(bench, step):
    attributes = (
        '\ufeff*.psd filter=lfs diff=lfs -text\r\n# *.old filter=lfs\r\n*.py text\r\n"a b.bin" -text filter=lfs\r\n'
    )
    files = {".gitattributes": attributes, "data/.gitattributes": "*.csv\tfilter=lfs", ".gitmodules": "\n"}

    prompt = first_prompt(bench, files, step=step, max_changed_files=7, max_changed_lines=90)

    assert (
        "Ralph refuses a change of over 7 files or 90 lines, one to a submodule (see .gitmodules), one that adds or "
        'edits a file kept in Git LFS (*.psd, "a b.bin", *.csv in data/), and one that holds a secret.'
    ) in prompt


def test_what_a_repository_lacks_is_not_mentioned(bench):
    prompt = first_prompt(bench, {"AGENTS.md": "Use tabs.", ".gitattributes": "* text=auto"})
    assert not any(words in prompt for words in ("LFS", "submodule", "instructions for its folder"))
