"""What `ralph init` proposes for invented workflows in the shapes that public projects use."""

import json
import shutil
import subprocess
from textwrap import indent

import pytest

from ralph_bot.onboarding.init.ci.expressions import Partial, Unknown, may_hold, resolve
from tests.rig.ci_workflows import job, workflow


def package(folder=".", **scripts):
    return {f"{folder}/package.json": json.dumps({"scripts": scripts})}


def test_a_reusable_workflow_with_a_matrix_keeps_its_flags_and_one_entry(propose):
    shared = """
        on:
          workflow_call:
            inputs:
              source: {default: lib}
              options: {default: -x}
        env: {COLUMNS: 99, FORCE_COLOR: 1}
        jobs:
          typing:
            runs-on: ubuntu-latest
            steps:
              - {uses: astral-sh/setup-uv@v7, with: {python-version: "3.10"}}
              - run: uv sync --frozen --group typing
              - run: uv run pyright ${{ inputs.source }}
          unit:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix:
                os: [windows-latest, ubuntu-latest]
                python: ["3.9", "3.12", "3.13", "3.14t", pypy3.11]
                pins: [{name: lowest, flag: --resolution=lowest}, {name: locked, flag: --frozen}]
                exclude: [{python: "3.13"}]
            steps:
              - uses: astral-sh/setup-uv@0123456789012345678901234567890123456789 # v7.1.0
                with: {python-version: "${{ matrix.python }}", enable-cache: true}
              - run: uv sync ${{ matrix.pins.flag }} --all-extras
              - run: |
                  echo Testing
                  uv run pytest \\
                    ${{ inputs.options }}
                  uv run coverage report
                  codecov
              - {run: uv run fix-paths, if: runner.os == 'Windows'}
        """
    caller = {"uses": "./.github/workflows/shared.yml", "with": {"options": "-q"}}

    found = propose(workflow(all=caller), {".github/workflows/shared.yml": shared})

    assert found.config.setup == "uv sync --frozen --all-extras --group typing"
    assert found.gates == {"test": "uv run pytest -q && uv run coverage report", "types": "uv run pyright lib"}
    assert found.config.quality_gates["test"].env == {"COLUMNS": "99"}
    assert found.origins["test"] == "shared.yml, job unit (ubuntu-latest, 3.12, locked)"
    assert [step["with"] for step in found.toolchain] == [
        {"python-version": "3.12", "enable-cache": "true", "save-cache": "false"}
    ]
    assert "codecov: It calls an outside service" in found.left_out


def test_a_composite_action_folders_and_services_reach_the_work_job(propose):
    action = """
        inputs: {node: {default: "20"}}
        runs:
          using: composite
          steps:
            - {uses: actions/setup-node@v6, with: {node-version: "${{ inputs.node }}", cache: npm}}
            - {run: sudo apt-get install -y libvips, shell: bash}
            - {run: npm ci, shell: bash, working-directory: web}
        """
    url = {"DATABASE_URL": "postgres://localhost:${{ job.services.db.ports[5432] }}/app"}
    test = job(
        {"uses": "./.github/actions/prepare", "with": {"node": "22"}},
        {"run": "npm test", "env": url},
        {"run": "cd ../api && go vet ./...", "continue-on-error": "True"},
        services={"db": {"image": "postgres:17", "ports": [5432]}},
        defaults={"run": {"working-directory": "web"}},
    )

    found = propose(
        workflow({"pull_request": {"paths": ["web/**.ts"]}}, test=test), {".github/actions/prepare/action.yml": action}
    )

    assert found.config.setup == "(cd web && npm ci)"
    address, paths = {"DATABASE_URL": "postgres://localhost:5432/app"}, ["web/**/*.ts"]
    assert {name: gate.model_dump(exclude_defaults=True) for name, gate in found.config.quality_gates.items()} == {
        "test-web": {"cmd": "npm test", "working_dir": "web", "env": address, "paths": paths},
        "lint-api": {"cmd": "go vet ./...", "working_dir": "api", "blocking": False, "paths": paths},
    }
    assert found.toolchain == [
        {"uses": "actions/setup-node@v6", "with": {"node-version": "22", "cache": "npm"}},
        {"run": "sudo apt-get install -y libvips"},
    ]
    assert (found.job["services"], found.job["env"]) == (
        {"db": {"image": "postgres:17", "ports": ["5432:5432"]}},
        address,
    )


def test_a_matrix_of_tasks_gives_a_gate_for_each(propose):
    matrix = {"task": ["lint", "test"], "node": [20, 22], "shard": [1, 2]}
    steps = job("npm run ${{ matrix.task }} -- --shard=${{ matrix.shard }}/2", strategy={"matrix": matrix})
    assert propose(workflow(ci=steps)).gates == {"test": "npm run test --", "lint": "npm run lint --"}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        *((command, {}) for command in ("npm publish", "npx pkg-pr-new publish", "uv run twine upload dist/*")),
        *(
            (command, {})
            for command in ("./mvnw -B verify deploy", "./gradlew test publishToSonatype", "cargo publish")
        ),
        *((command, {}) for command in ("docker buildx build --push .", "npx semantic-release", "mkdocs gh-deploy")),
        ("if true; then git -C site push origin HEAD; fi", {}),
        ("curl -X POST https://hooks.example.com", {}),
        ("bash -c 'vercel --prod'", {}),
        ("npm run ci", package(ci="npm run ship", ship="changeset publish")),
        ("npm test", package(test="vitest", posttest="gh-pages -d out")),
        ("npm ci", package(postinstall="git push")),
        ("yarn all", package(all="run-s 'step:*'", **{"step:b": "wrangler pages"})),
        ("pnpm -r build", package() | package("apps/site", build="vite build && netlify")),
        ("npx turbo run build", package() | package("apps/site", build="firebase hosting")),
        ("make", {"Makefile": "all: site\nsite:\n\t@$(MAKE) ship\nship:\n\tgit push\n"}),
        (
            "make -C docs ci",
            {"docs/Makefile": "include x.mk\nci: a\n", "docs/x.mk": "UP := aws s3\na:\n\t$(UP) cp a b"},
        ),
        ("just ci", {"justfile": "ci: ship\n\nship:\n    cargo publish\n"}),
        ("tox -e ship", {"tox.ini": "[testenv:ship]\ncommands = twine upload dist/*"}),
        ("ci/all", {"ci/all": '#!/bin/sh\n"$(dirname "$0")/more.sh"', "ci/more.sh": "poetry publish"}),
        *((command, {}) for command in ("yarn semantic-release", "pnpm --filter web vercel", "npx netlify-cli --prod")),
        *((command, {}) for command in ("mvn -B install site-deploy", "mvn install -Pdeploy", "make install publish")),
        ("uv run tools/publish.py", {}),
        *((command, {}) for command in ("./gradlew githubRelease", "npm run docs:release", "lerna version --yes")),
        *((command, {}) for command in ("terraform -chdir=a apply", "helm -n a upgrade b .", "ko build ./cmd")),
        *((command, {}) for command in ("curl -sSd a https://a.example", "curl https://a.example/deploy/1")),
        *((command, {}) for command in ("npx @sentry/cli releases new 1", "find dist -exec twine upload {} +")),
        ("tox", {"tox.ini": "[tox]\nenvlist = py,ship\n[testenv:ship]\ncommands = twine upload dist/*"}),
    ],
)
def test_a_command_that_publishes_is_never_proposed(propose, command, files):
    found = propose(workflow(a=job("ruff check", command)), files)

    assert found.gates == {"lint": "ruff check"}
    assert command not in f"{found.config.setup} {found.toolchain}"
    assert f"{command}: It publishes, deploys or pushes" in found.left_out


@pytest.mark.parametrize(
    "command",
    [
        *("cargo build --release", "cargo build --profile release", "./gradlew assembleRelease", "make test"),
        *("pytest tests/test_deploy.py -k upload", "npx prisma migrate deploy", "npm run build"),
        *("./gradlew testReleaseUnitTest", "bun test src/deploy.test.ts", "helm lint charts/app", "yarn jest"),
        *("go run ./cmd/lint ./deploy", "mvn -B install", "npm run build:release"),
    ],
)
def test_a_check_beside_a_publishing_script_is_proposed(propose, command):
    files = package(build="tsc", release="npm publish") | {"Makefile": "test:\n\tpytest\nrelease: test\n\tgit push\n"}
    assert command in propose(workflow(a=job(command)), files).gates.values()


def test_without_ci_a_script_that_publishes_is_not_proposed_either(propose):
    found = propose("on: release", package(test="vitest", build="tsc && npm publish"))
    assert found.gates == {"test": "npm run test"} and "npm run build: It publishes" in found.left_out


SECRET = "${{ secrets.STRIPE_KEY }}"


@pytest.mark.parametrize(
    ("tests", "script"),
    [
        (job({"run": "npm test", "env": {"KEY": SECRET}}), "vitest"),
        (job("npm test", env={"KEY": SECRET}), "vitest"),
        (job(f"npm test -- --key={SECRET}"), "vitest"),
        (job("npm test"), "vitest --key=$STRIPE_API_KEY"),
    ],
)
def test_tests_that_need_a_secret_are_left_out_and_not_replaced(propose, tests, script):
    lint = job("npm run lint", env={"KEY": SECRET})
    found = propose(workflow(a=tests, b=lint), package(test=script, lint="eslint"))
    assert found.gates == {"lint": "npm run lint"} and "It needs the secret STRIPE_" in found.left_out


def test_nothing_is_proposed_after_an_install_that_needs_a_secret(propose):
    found = propose(workflow(a=job({"run": "npm ci", "env": {"NPM_TOKEN": SECRET}}, "npm test")), package(test="jest"))
    assert (found.config.setup, found.gates) == (None, {})


@pytest.mark.parametrize(
    "step",
    [
        f'echo "_authToken={SECRET}" > .npmrc',
        f"git config --global url.https://{SECRET}@github.com/.insteadOf https://github.com/",
        {"run": 'echo "KEY=$GIVEN" >> $GITHUB_ENV', "env": {"GIVEN": SECRET}},
        {"uses": "webfactory/ssh-agent@v0.9.0", "with": {"ssh-private-key": SECRET}},
    ],
)
def test_nothing_is_proposed_after_a_step_that_stores_a_secret(propose, step):
    found = propose(workflow(a=job(step, "npm ci", "npm test")), package(test="jest"))
    assert (found.config.setup, found.gates) == (None, {}) and "See `gate_secrets`" in found.left_out


def test_what_an_action_installs_in_ci_joins_setup(propose):
    checkout = {"uses": "actions/checkout@v6", "with": {"submodules": "recursive"}}
    found = propose(workflow(a=job(checkout, {"uses": "ruby/setup-ruby@v1", "with": {"bundler-cache": True}}, "rspec")))
    assert found.config.setup == "bundle install"
    assert found.job["steps"][0]["with"] == {"persist-credentials": "false", "submodules": "recursive"}


def test_a_token_for_a_remote_cache_is_not_needed(propose):
    found = propose(workflow(a=job("npm test", env={"TURBO_TOKEN": SECRET})))
    assert found.gates == {"test": "npm test"} and found.config.quality_gates["test"].env == {}


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (job("make all", **{"runs-on": "macos-15"}), "does not run on Linux"),
        (job("make all", **{"if": "startsWith(github.ref, 'refs/tags/')"}), "`if` is false"),
        (job("make all", environment="staging"), "deployment environment"),
        (job("make all", container="alpine"), "runs in a container"),
        (job("make all", services={"db": {"image": "x", "credentials": {"password": SECRET}}}), "services needs"),
        (job("npm add react@17", "make all"), "changes the code or its dependencies"),
        (job({"uses": "actions/download-artifact@v7"}, "make all"), "files from another job"),
        (job({"uses": "dtolnay/rust-toolchain@nightly"}, "cargo clippy"), "another toolchain (nightly)"),
        (job("make build", {"uses": "peaceiris/actions-gh-pages@v4"}), "The other gates are enough"),
        (job("make ${{ needs.plan.outputs.target }}"), "`needs.plan.outputs.target`, which is known only"),
        (job("pip uninstall -y lxml", "make all"), "changes the code or its dependencies"),
        (job("cd dist/app-*/ && pytest"), "built package"),
        (job("npx playwright test"), "looks slow"),
        (job("bash <(curl -s https://codecov.io/bash)", "npm audit"), "calls an outside service"),
        (job({"uses": "acme/install-and-deploy@v1"}, "make all"), "It publishes, deploys, signs in"),
        (job("npm start &\nsleep 5"), "does not recognise it"),
        *((job(command), "does not recognise it") for command in ("task ci", "node ci.js", "go run ./cmd/deploy")),
        (job("npm audit"), "data outside the repository"),
        (job("npx prettier --write ."), "rewrites files"),
        (job('go vet && test -z "$(git status --porcelain)"'), "before Ralph commits"),
        (job({"run": "print(1)", "shell": "python"}), "written for python"),
        (job({"run": "make all", "working-directory": "/srv"}), "outside the repository"),
        (job({"uses": "acme/spelling@v1"}), "acme/spelling: It is an action"),
        ({"uses": "acme/shared/.github/workflows/ci.yml@v1"}, "cannot be read here"),
        ({"uses": "./.github/workflows/ci.yml"}, "cannot be read here"),
    ],
)
def test_what_is_left_out_has_a_reason(propose, other, reason):
    found = propose(workflow(other=other, unit=job("cargo test")))
    assert (found.gates, found.toolchain) == ({"test": "cargo test"}, [])
    assert reason in found.left_out


def test_well_known_actions_become_commands_and_missing_tests_come_from_the_files(propose):
    lint = job(
        {"uses": "actions/setup-go@v6", "with": {"go-version": "1.20"}},
        {"uses": "golangci/golangci-lint-action@v8", "with": {"version": "v2.3", "only-new-issues": True}},
        {"uses": "astral-sh/ruff-action@v3", "with": {"version": "0.9.1", "args": "format --check"}},
        {"uses": "pre-commit/action@v3.0.1"},
    )

    found = propose(workflow(style=lint), {"go.mod": ""})

    assert list(found.gates.values()) == [
        "golangci-lint run --new-from-rev=${RALPH_BASE_SHA}",
        "pipx run ruff==0.9.1 format --check",
        "pipx run pre-commit run --show-diff-on-failure --all-files",
        "go test ./...",
    ]
    go, linter = (step["with"] for step in found.toolchain)
    assert (go["go-version"], linter) == ("1.20", {"version": "v2.3", "install-only": "true"})


@pytest.mark.parametrize(
    ("command", "called"),
    [
        ("turbo run test --affected", "run test --affected TURBO_SCM_BASE=abc"),
        ("nx affected -t test", "affected -t test NX_BASE=abc"),
        ("nx affected -t test --base=origin/${{ github.base_ref }} --head=HEAD", "affected -t test --base=abc"),
        (
            "nx affected -t test --base=${{ github.event.pull_request.base.sha }} --head=${{ github.sha }}",
            "affected -t test --base=abc",
        ),
        ("turbo run test --filter='...[origin/main]'", "run test --filter=...[abc]"),
        ("turbo run test --filter=[origin/main...HEAD]", "run test --filter=[abc]"),
    ],
)
def test_a_comparison_with_the_base_gets_ralphs_base_commit(propose, tmp_path, command, called):
    (gate,) = propose(workflow(a=job(command))).gates.values()
    programs = 'turbo() { echo "$@" $(env | grep _BASE=); }; nx() { turbo "$@"; }; '
    env = {"RALPH_BASE_SHA": "abc", "PATH": "/usr/bin:/bin"}
    assert subprocess.check_output(["bash", "-c", programs + gate], env=env, text=True, cwd=tmp_path).strip() == called


def test_a_script_of_several_lines_stops_at_its_first_failure(propose, tmp_path):
    script = 'for name in \'a\' """b"""; do\n  ./lint -q "\\<$name" words\ndone\ngrep -c a words || true\n'
    (gate,) = propose(workflow(a=job(script))).gates.values()

    (tmp_path / "lint").symlink_to(shutil.which("grep"))

    def passes(words):
        (tmp_path / "words").write_text(words)
        return subprocess.run(["bash", "-c", gate], cwd=tmp_path, capture_output=True).returncode == 0

    assert (passes("a b"), passes("b")) == (True, False)


def test_scripts_that_only_install_are_not_gates(propose):
    files = {"Makefile": "init:\n\tpip install -r dev.txt\n", "ci/packages": "#!/bin/sh\nsudo apt-get install zsh"}
    found = propose(workflow(a=job("ci/packages", "make", "mkdir reports", "pytest")), files)
    assert (found.toolchain, found.config.setup) == ([{"run": "ci/packages"}], "make && mkdir -p reports")
    assert found.gates == {"test": "pytest"}


def test_pre_commit_checks_the_staged_change_in_place_of_a_range_of_commits(propose):
    found = propose(workflow(a=job("pre-commit run --from-ref origin/main --to-ref HEAD")))
    assert found.gates == {"lint": "pre-commit run"}


@pytest.mark.parametrize(
    ("on", "is_read"),
    [
        ("push", True),
        ({"push": {"branches": ["main"]}}, False),
        ({"pull_request": {"branches": ["stable"]}}, False),
        ({"pull_request": {"branches": ["stable"]}, "push": {}}, True),
        ("pull_request_target", False),
    ],
)
def test_only_workflows_that_check_ralphs_pull_requests_are_read(propose, on, is_read):
    assert bool(propose(workflow(on, a=job("pytest"))).gates) is is_read


def test_a_setup_action_with_a_cache_is_a_toolchain_step_and_tests_with_benchmarks_are_tests(propose):
    found = propose(workflow(a=job({"uses": "acme/setup-cached-go@v1"}, "go test -bench . ./...")))
    assert (found.toolchain, found.gates) == ([{"uses": "acme/setup-cached-go@v1"}], {"test": "go test -bench . ./..."})


def test_tox_with_a_factor_does_not_run_its_default_environments(propose):
    files = {"tox.ini": "[tox]\nenvlist = ship\n[testenv:ship]\ncommands = twine upload dist/*"}
    assert "tox run -f lint" in propose(workflow(a=job("tox run -f lint")), files).gates.values()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_saved_on_windows_gives_the_same_gates(propose, encoding):
    steps = indent("- run: |\n    npm ci\n    npm test\n", "      ")
    found = propose(f"on: [pull_request]\njobs:\n  a:\n    steps:\n{steps}".replace("\n", "\r\n").encode(encoding))
    assert (found.config.setup, found.gates) == ("npm ci", {"test": "npm test"})


@pytest.mark.parametrize(
    "jobs", ["[]", "{a: 1}", "{a: {steps: x, strategy: {matrix: {os: x, include: x}}, services: [x], env: x}}"]
)
def test_a_workflow_of_the_wrong_shape_leaves_detection_in_place(propose, jobs):
    assert propose(f"on: pull_request\njobs: {jobs}", package(test="jest")).gates == {"test": "npm run test"}


CONTEXT = {"matrix": {"go": "24", "os": "Linux", "cross": "false"}, "github": Partial(event_name="pull_request")}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.${{ matrix.go }}.x", "1.24.x"),
        ("${{ matrix.tox || format('py{0}', matrix['go']) }}", "py24"),
        ("${{ matrix.os == 'linux' && matrix.go < 25 && 'it''s }}' || '' }}", "it's }}"),
        ("${{ contains(fromJSON('[23, 24]'), matrix.go) }}", True),
        ("a ${{ github.run_id }} ${{ secrets.KEY }}", Unknown("secrets.KEY")),
        ("${{ !matrix.cross == true && !(matrix.go >= 25) }}", True),
        ("${{ github.event.pull-request.labels.*.name }}", Unknown("github.event.pull-request.labels.*.name")),
        ("${{ startsWith(matrix.os, 'LIN') &&\n matrix.if != null }}", False),
        ("${{ hashFiles('a.lock') }}", Unknown("hashfiles()")),
        ("${{ 1 + 1 }}", Unknown("1 + 1")),
        ("${{ a == }}", Unknown("a ==")),
    ],
)
def test_expressions(text, value):
    assert resolve(text, CONTEXT) == value


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("matrix.cross", False),
        ("${{ !cancelled() }}", True),
        ("needs.changes.outputs.code == 'true'", True),
        ("needs.changes.outputs.code && github.event_name == 'push'", False),
    ],
)
def test_a_condition_holds_unless_it_is_known_to_be_false(condition, expected):
    assert may_hold(condition, CONTEXT) is expected
