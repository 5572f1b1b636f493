"""GitHub's rule for fetching an action from a private repository."""

import re

from ralph_bot.fake_github.runner import Runner
from ralph_bot.github.repo_address import WORKFLOW


class RunnerWithSources(Runner):
    """A job fails to start if it may not fetch its action. A repository that is not on the site is public."""

    def work(self, run):
        return self._fail_to_start(run, "work") or super().work(run)

    def steer(self, run):
        return self._fail_to_start(run, "steer") or super().steer(run)

    def _fail_to_start(self, run, name):
        if not (source := next(self._hidden_sources(), None)):
            return 0
        error, job = f"Unable to resolve action `{source}`, repository not found", self.new_job(run, name)
        job.status, job.conclusion, job.steps = "completed", "failure", {"Set up job": "failure"}
        job.log, job.annotations = f"##[error]{error}\n".encode(), [(".github", 1, error)]
        setattr(run, f"{name}_job", job)
        return 1

    def _hidden_sources(self):
        repo = self.repo
        blob = len(self.site.repos) > 1 and repo.storage.blob(repo.head() or "", f".github/workflows/{WORKFLOW}")
        for name in re.findall(r"uses: ([\w.-]+/[\w.-]+)/actions/", blob[1].decode()) if blob else ():
            source = self.site.repos.get(name)
            if source and source is not repo and source.settings.private:
                is_shared = (
                    source.settings.shares_actions_with != "none" and name.split("/")[0] == repo.name.split("/")[0]
                )
                if not (is_shared and repo.settings.private):
                    yield name
