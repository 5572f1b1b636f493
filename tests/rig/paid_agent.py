"""A program named `claude` that runs the scripted agent, and charges for each call as Claude Code reports it."""

import os
import sys

_PROGRAM = """\
#!{python} -SE
import json, pathlib, signal, subprocess, sys

home = pathlib.Path(__file__).parent
price = float((home / "price").read_text())
budget = float(sys.argv[sys.argv.index("--max-budget-usd") + 1])


def end(cost, **fields):
    with (home / "charges").open("a") as charges:
        print(cost, file=charges)
    print(json.dumps({{"type": "result", "subtype": "success", "total_cost_usd": cost, **fields}}), flush=True)
    sys.exit(0)


signal.signal(signal.SIGTERM, lambda *_: end(price / 2, subtype="error_during_execution", is_error=True))
if refusal := (home / "refusal").read_text():
    end(0, is_error=True, **json.loads(refusal))
text = subprocess.run({command!r}, shell=True, stdout=subprocess.PIPE, text=True).stdout
end(price, result=text) if price <= budget else end(budget, subtype="error_max_budget_usd")
"""
BAD_KEY = '{"api_error_status": 401, "result": "Invalid API key"}'
NO_CREDIT = '{"api_error_status": 400, "result": "Credit balance is too low"}'
RATE_LIMIT = '{"api_error_status": 429, "result": "Too many requests"}'


class PaidAgent:
    """A call costs `price`, or its budget if that is less. One that is ended with SIGTERM costs half."""

    def __init__(self, home, agent):
        self._home = home
        home.mkdir()
        (home / "claude").write_text(_PROGRAM.format(python=sys.executable, command=agent.command))
        (home / "claude").chmod(0o755)
        (home / "charges").touch()
        self.env = {"PATH": f"{home}{os.pathsep}{os.defpath}", "ANTHROPIC_API_KEY": "made-up-key"}
        self.costs(2)
        self.refuses("")

    def costs(self, price):
        (self._home / "price").write_text(str(price))

    def refuses(self, refusal):
        (self._home / "refusal").write_text(refusal)

    @property
    def charges(self):
        return [float(line) for line in (self._home / "charges").read_text().splitlines()]
