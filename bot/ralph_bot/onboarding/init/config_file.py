"""The commented .ralph/config.toml."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from ralph_bot.config import Config, Gate
from ralph_bot.onboarding.init.draft import InitDraft, joined
from ralph_bot.onboarding.workflow_file import published_ports
from ralph_bot.text.sanitize.escape import one_line

# Ralph cannot learn what `agent_command` costs, so `init` limits its calls.
PROPOSED_CALLS_PER_HOUR = 20
NO_MONEY_LIMITS = "Ralph cannot learn what `agent_command` costs, so the limits on money and tokens do not apply."
_MONEY = {
    "max_cost_usd": "The most that one issue may cost, in dollars.",
    "max_cost_usd_per_day": "The most that all issues together may cost in one day (UTC), in dollars.",
}
_ABOUT_PREVIEW = "# A pull request that touches `paths` shows these pages before and after, if they differ.\n"
_DEMOTED = "`ralph init --measure` makes it block once it passes."
_OFTEN_CHANGED = {
    "agent_timeout": "Seconds for one run of the agent.",
    "approve_plan": "Wait for `/ralph approve` before any code is written.",
    "protected_paths": "What the agent may not change, as in .gitignore. Workflows and this file are always protected.",
    "gate_secrets": "Secrets for the gates. Run `ralph init` after a change: it names them in the workflow.",
}


def new_config(proposal: InitDraft, agent: Mapping[str, object]) -> str:
    defaults, is_priced = Config(), "agent_command" not in agent
    optional = (_MONEY if is_priced else {}) | _OFTEN_CHANGED
    call_limit = f"# {NO_MONEY_LIMITS}\n# This limits the calls of all issues together.\n" + tomlkit.dumps(
        {"max_calls_per_hour": PROPOSED_CALLS_PER_HOUR}
    )
    ports = list(dict.fromkeys(published_ports(proposal.services)))
    parts = [
        "# On GitHub, Ralph reads this file from the default branch. `ralph doctor` checks it.\n",
        "# The coding agent. `agent_command` is any command that takes the prompt on standard input.\n"
        + tomlkit.dumps(agent),
        "# Runs the agent and every command without the key, your other files or the network.\n"
        "confine = true\n"
        "# Hosts to allow besides the package registries, and ports of services on localhost.\n"
        '# allowed_hosts = ["example.com"]\n'
        f"{'' if ports else '# '}allowed_ports = {ports or [5432]}\n",
        "# Installs dependencies: before the agent, and again if it changes a dependency file.\n"
        + _setting("setup", joined(proposal.setup), "make deps"),
        "# Formatters. They run after the agent and before the gates, and their changes are committed.\n"
        + _setting("fix", joined(proposal.fix), "make format"),
        *([] if is_priced else [call_limit]),
        *(f"# {about}\n# {tomlkit.dumps({key: getattr(defaults, key)})}" for key, about in optional.items()),
        "# A change is committed only if every blocking gate passes. A gate also takes `blocking`, `timeout`,\n"
        "# `working_dir`, `env` and `paths`. Keep the settings above ahead of these tables.",
        *(
            tomlkit.dumps({"quality_gates": {name: _gate_table(gate, proposal.origins.get(name))}})
            for name, gate in proposal.gates.items()
        ),
        *([] if proposal.gates else ['# [quality_gates.test]\n# cmd = "make test"\n']),
        *([_ABOUT_PREVIEW + tomlkit.dumps({"preview": proposal.preview})] if proposal.preview else []),
    ]
    return "\n".join(parts)


def with_agent(text: str, agent: Mapping[str, object]) -> str:
    """Return an existing configuration file with another agent, and with a limit on calls if that agent needs one."""
    document = tomlkit.parse(text)
    if "agent_command" not in agent:
        document.pop("agent_command", None)
    elif "max_calls_per_hour" not in document:
        document["max_calls_per_hour"] = PROPOSED_CALLS_PER_HOUR
    # The other Ralph tools' name for the key.
    document.pop("adapter", None)
    document.update(agent)
    return tomlkit.dumps(document)


def with_commands(text: str, before: Config, after: Config, failed: Mapping[str, str]) -> str:
    """Return a configuration file with the commands of `after`. `failed` says why some gates are not to block."""
    document, demoted = tomlkit.parse(text), demoted_gates(text)
    for key in (key for key in ("setup", "fix") if getattr(before, key) != getattr(after, key)):
        if value := getattr(after, key):
            document[key] = value
        else:
            document.pop(key, None)
    tables: Any = document.get("quality_gates", tomlkit.table(is_super_table=True))
    if isinstance(tables, InlineTable):
        tables = tomlkit.table()
        tables.update(document.pop("quality_gates"))
    for name in before.quality_gates.keys() - after.quality_gates.keys():
        tables.pop(name, None)
    for name, gate in after.quality_gates.items():
        if gate != before.quality_gates.get(name) or (name in failed and not isinstance(tables.get(name), Table)):
            tables.pop(name, None)
            tables[name] = _gate_table(gate, None)
        if name in failed:
            tables[name]["blocking"] = False
            tables[name].item("blocking").comment(f"It {one_line(failed[name])}. {_DEMOTED}")
        elif name in demoted:
            tables[name].pop("blocking", None)
    if list(tables) != list(after.quality_gates):
        # A gate may need what an earlier one has built.
        for name in after.quality_gates:
            table = tables.pop(name)
            tables[name] = table if isinstance(table, Table) else _gate_table(after.quality_gates[name], None)
    if tables and "quality_gates" not in document:
        document["quality_gates"] = tables
    return tomlkit.dumps(document)


def demoted_gates(text: str) -> list[str]:
    """Return the gates that do not block only because they failed when `init` ran them."""
    tables: Any = tomlkit.parse(text).get("quality_gates", {})
    stated: Any = {name: table for name, table in tables.items() if isinstance(table, Table) and "blocking" in table}
    return [name for name, table in stated.items() if _DEMOTED in table.item("blocking").trivia.comment]


def with_timeouts(text: str, gates: Mapping[str, int], setup: int | None) -> str:
    """Return a configuration file with these timeouts, and nothing else changed."""
    document = tomlkit.parse(text)
    tables: Any = document.get("quality_gates", {})
    for name in gates.keys() & tables.keys():
        if isinstance(tables[name], str):
            table = tomlkit.inline_table()
            table["cmd"] = tables[name]
            tables[name] = table
        tables[name]["timeout"] = gates[name]
    if setup:
        document["setup_timeout"] = setup
    return tomlkit.dumps(document)


def _gate_table(gate: Gate, origin: str | None) -> Table:
    table = tomlkit.table()
    if origin:
        table.add(tomlkit.comment(f"From {' '.join(origin.split())}."))
    table.update(gate.model_dump(exclude_defaults=True, exclude={"env"}))
    if "\n" in gate.cmd:
        table["cmd"] = tomlkit.string(gate.cmd, multiline=True)
    if gate.env:
        env = tomlkit.inline_table()
        env.update(gate.env)
        table["env"] = env
    return table


def _setting(key: str, value: str | None, example: str) -> str:
    return ("" if value else "# ") + tomlkit.dumps({key: value or example})
