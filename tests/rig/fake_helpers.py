"""What only tests do to the fake GitHub, or ask of it."""

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token


def run_ci_on(ci, branch):
    """Run CI on the branch's head, as a push would."""
    ci.execute(runs.new_run(ci.repo, ci.workflow, ci.name, "push", Token("maintainer"), branch, ci.repo.head(branch)))


def time_out(repo, run):
    runs.end_early(repo, run, "The job has exceeded the maximum execution time of 3h0m0s")


def is_write(exchange):
    if exchange.path == "/api/graphql":
        return exchange.body["query"].lstrip().startswith("mutation")
    return exchange.method != "GET" if exchange.is_api else exchange.path.endswith("/git-receive-pack")
