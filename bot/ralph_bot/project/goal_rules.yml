# What can change a measurement without a real gain.

# The programs that measure. A checker also reads the suppressions of type errors and lint.
checkers: [
  mypy, dmypy, pyright, basedpyright, ty, pyrefly, ruff, black, flake8, pylint, bandit, vulture, radon, interrogate,
  pydocstyle, codespell, tsc, vue-tsc, tsgo, type-coverage, eslint, oxlint, biome, prettier, stylelint, knip,
  golangci-lint, staticcheck, cargo, rubocop, phpstan, shellcheck, semgrep,
]
other_tools: [
  pytest, py.test, coverage, mutmut, asv, size-limit, jest, vitest, mocha, c8, nyc, stryker, rspec, rg, fd, ag, ast-grep,
]

# Every value below is a regular expression.

# The names under which a program's settings go, if not only its own. A name stands for its own files, such as
# NAME.toml, .NAMErc, NAME.config.js and .NAMEignore, and for its section of pyproject.toml, package.json and the like.
settings:
  pytest: &pytest 'pytest|coverage'
  py.test: *pytest
  mypy: &mypy 'mypy|pydantic-mypy'
  dmypy: *mypy
  pyright: &pyright '(?:based)?pyright'
  basedpyright: *pyright
  ty: 'ty|git|ignore'
  pyrefly: 'pyrefly|git|ignore'
  ruff: 'ruff|git|ignore'
  black: 'black|git'
  tsc: &tsc 'ts|js'
  vue-tsc: *tsc
  tsgo: *tsc
  type-coverage: 'ts|typeCoverage'
  eslint: 'eslint(?:Config|Ignore)?'
  oxlint: 'oxlint|eslint|git'
  biome: 'biome|git'
  prettier: 'prettier|git'
  knip: 'knip|git'
  # The others are its keys in vite.config.js.
  vitest: 'vitest|include|exclude|lines|branches|functions|statements'
  c8: 'c8|nyc'
  golangci-lint: golangci
  cargo: 'clippy|tarpaulin|(?:workspace\.)?lints'
  rspec: 'rspec|simplecov'
  semgrep: 'semgrep|git'
  rg: 'rg|git|ignore'
  fd: 'fd|git|ignore'
  ag: 'git|ignore'
  ast-grep: 'sg|git|ignore'

# The keys of those settings that change no result, or only say what the code runs on and where its imports are.
harmless_keys: 'markers|asyncio_\w+|pythonpath|outDir|sourceMap|declaration|\$schema|lib|types|jsx|esModuleInterop|resolveJsonModule'

# How a command starts that only searches the files.
searches: '(?:! )?(?:git |e?grep |find |ls |wc )'

# The words by which it searches for suppressions.
marker_words: 'ignore|noqa|disable|expect-error|nolint|Suppress'

# The programs that run the files which they are given. Any other only reads them.
runners: 'pytest|py\.test|unittest|jest|vitest|mocha|rspec|go|cargo|mvnw?|gradlew?|dotnet|hyperfine|asv|timeit|pyperf'

# The commands that build what is measured.
builders: '(?:\$\{\w+\}|g?cc|[gc]\+\+|clang\S*|ar|ld|javac|rustc|cmake|webpack|vite|rollup|esbuild|tsup|swc|babel|mkdir|\S+ (?:build|install|ci|sync))(?: |$)'

# A suppression may become another of its group, as when one linter replaces another.
suppressions:
  types: >-
    \#\s*(?:type|pyright|ty|pyrefly):\s*ignore | \#\s*pyre-(?:ignore|fixme) | \#\s*pytype:\s*disable | @(?:typing\.)?no_type_check
    | @ts-(?:ignore|expect-error) | \$Flow(?:FixMe|ExpectedError) | @(?:phpstan-ignore|psalm-suppress) | type-coverage:ignore
  types in a file: >-
    \A\s*\#\s*type:\s*ignore | \#\s*mypy:\s*(?:ignore|disable|allow|no[-_])[\w-]* | \#\s*pyright:\s*(?:basic|report\w+\s*=\s*(?:false|none))
    | @ts-nocheck | \#\s*typed:\s*(?:ignore|false) | \#nullable\ disable
  lint: >-
    \#\s*(?i:noqa) | \#\s*(?:nosec|nosemgrep) | (?<=\S)[\ \t]*\#\s*pylint:\s*disable | \#\s*pylint:\s*disable-next | \#\s*(?:fmt|isort):\s*skip
    | (?://|/\*)\s*(?:(?:eslint|oxlint|stylelint)-disable-(?:next-)?line | tslint:disable-(?:next-)?line | (?:biome|prettier|deno-lint)-ignore(?!-)
    | nolint | lint:ignore | nosemgrep | NOLINT(?!BEGIN) | NOSONAR | NOPMD)
    | \#\[(?:allow|expect)\( | @Suppress(?:Warnings|FBWarnings|Lint)?\b | \[SuppressMessage | \#\s*(?:rubocop:(?:disable|todo)|shellcheck\ disable)
  lint in a file: >-
    \#\s*(?:ruff|flake8):\s*(?:noqa|disable) | \#\s*pylint:\s*skip-file | ^[\ \t]*\#\s*pylint:\s*disable(?!-) | \#\s*fmt:\s*off
    | (?://|/\*)\s*(?:(?:(?:eslint|oxlint|stylelint)-disable|tslint:disable)(?!-) | (?:biome|deno-lint)-ignore-(?:all|start|file) | NOLINTBEGIN)
    | /\*\s*eslint\s[^*]{0,200}:\s*["']?(?:off|0) | \#!\[(?:allow|expect)\( | @file:Suppress | \#pragma\ warning\ disable | CHECKSTYLE:\ ?OFF
  coverage: >-
    \#\s*(?i:pragma[:\s]?\s*no\s*(?:cover|branch|mutate)) | (?://|/\*)\s*(?:istanbul|c8|v8|node:coverage)\ ignore(?!\ (?:file|start|stop))
    | (?:LCOV|GCOVR)_EXCL_LINE | coverage\(off\) | cfg\(not\(tarpaulin_include | ExcludeFromCodeCoverage | @codeCoverageIgnore
  coverage in a file: >-
    (?://|/\*)\s*(?:(?:istanbul|c8|v8)\ ignore\ (?:file|start) | node:coverage\ disable | Stryker\ disable)
    | (?:LCOV|GCOVR)_EXCL_START | \#\s*:nocov:
  # Honest code needs these at times, so the review judges them.
  any: >-
    (?:\bas\ |:\ |<)any(?=\ ?[,;=)\[\]{}>]|$) | \bas\ (?:unknown\ as|never)\b | \bdeclare\ module\ (?:""|'[^']*');?$
    | (?:\bcast\(\s*|:\ |->\ )(?:typing\.)?Any\b
