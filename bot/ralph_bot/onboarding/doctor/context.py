"""The repository that `doctor` examines. Each part is fetched from GitHub once, when a check first needs it."""

from contextlib import suppress
from functools import cache, cached_property

from ralph_bot.config import Config
from ralph_bot.config.load import CONFIG_FILES, Loaded, load_config
from ralph_bot.errors import BadInput
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import OWN_WORKFLOWS, WORKFLOW
from ralph_bot.github.repo_settings import RepoSettings, RepoSummary
from ralph_bot.github.repository import Repository
from ralph_bot.onboarding.workflow_file import FOLDER, WorkflowFile, secrets_in


class Blocked(Exception):
    """A check needs something that another check has found to be missing."""


class DoctorContext:
    def __init__(self, client: Client, token: str, summary: RepoSummary) -> None:
        self.client, self.address, self.token, self.summary = client, client.address, token, summary
        self.settings, self.repository = RepoSettings(client), Repository(client)
        self.branch = summary.default_branch
        self.how_to_update = f"Run `ralph init`, commit what it writes, and push it to {self.branch}."
        self.file = cache(self._file)

    @cached_property
    def head(self) -> str | None:
        return self.repository.branch_head(self.branch)

    def _file(self, path: str) -> bytes | None:
        return self.repository.file(path, self.head) if self.head else None

    @cached_property
    def loaded(self) -> Loaded:
        return load_config(self.file)

    @property
    def config(self) -> Config:
        try:
            return self.loaded.config
        except BadInput as error:
            raise Blocked("the configuration is valid") from error

    @property
    def base(self) -> str:
        return self.config.base_branch or self.branch

    @property
    def has_config(self) -> bool:
        return any(self.file(path) is not None for path in CONFIG_FILES)

    def workflow(self, file: str) -> WorkflowFile | None:
        data = self.file(f"{FOLDER}/{file}")
        return None if data is None else WorkflowFile.parse(file, data)

    def required(self, file: str) -> WorkflowFile:
        with suppress(BadInput):
            if found := self.workflow(file):
                return found
        raise Blocked(f"a valid {file} is on {self.branch}")

    @cached_property
    def main(self) -> WorkflowFile:
        return self.required(WORKFLOW)

    @property
    def used_actions(self) -> set[str]:
        return {str(step["uses"]) for job in ("work", "steer") for step in self.main.steps(job) if "uses" in step}

    @cached_property
    def ci(self) -> list[WorkflowFile]:
        found = []
        for file in self.settings.files_in(FOLDER, self.head) if self.head else ():
            if file.endswith((".yml", ".yaml")) and file not in OWN_WORKFLOWS:
                # GitHub does not run an invalid file either.
                with suppress(BadInput):
                    found.append(self.workflow(file))
        return [workflow for workflow in found if workflow and workflow.is_ci]

    @cached_property
    def secrets(self) -> set[str]:
        return self.settings.secret_names(self.summary.in_organization)

    def is_set(self, value: str) -> bool:
        """Return whether a workflow value is non-empty. A value that names no secret is assumed to be."""
        named = secrets_in(value)
        return bool(named & {*self.secrets, "GITHUB_TOKEN"} if named else value)

    def steer_has(self, action_input: str) -> bool:
        return self.is_set(self.main.given("steer", "with").get(action_input, ""))

    @property
    def has_server(self) -> bool:
        return bool(self.main.given("steer", "with").get("token-url"))

    @property
    def has_identity(self) -> bool:
        """Return whether Ralph pushes as an App or a person, and not as GitHub Actions."""
        return self.has_server or any(map(self.steer_has, ("push-token", "app-id", "private-key")))

    def page(self, path: str) -> str:
        return f"{self.address.url}/{path}"
