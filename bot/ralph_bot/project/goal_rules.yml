# What can change a measurement without a real gain. Every value is a regular expression.

# The programs that measure, and the names under which their settings go. A name stands for its own files, such as
# NAME.toml, .NAMErc, NAME.config.js and .NAMEignore, and for its section of pyproject.toml, package.json and the like.
tools:
  pytest: &pytest 'pytest|coverage'
  py.test: *pytest
  coverage: coverage
  mypy: &mypy 'mypy|pydantic-mypy'
  dmypy: *mypy
  pyright: &pyright '(?:based)?pyright'
  basedpyright: *pyright
  ty: 'ty|git|ignore'
  pyrefly: 'pyrefly|git|ignore'
  ruff: 'ruff|git|ignore'
  black: 'black|git'
  flake8: flake8
  pylint: pylint
  bandit: bandit
  vulture: vulture
  radon: radon
  interrogate: interrogate
  pydocstyle: pydocstyle
  codespell: codespell
  mutmut: mutmut
  asv: asv
  tsc: &tsc 'ts|js'
  vue-tsc: *tsc
  tsgo: *tsc
  type-coverage: 'ts|typeCoverage'
  eslint: 'eslint(?:Config|Ignore)?'
  oxlint: 'oxlint|eslint|git'
  biome: 'biome|git'
  prettier: 'prettier|git'
  stylelint: stylelint
  knip: 'knip|git'
  size-limit: size-limit
  jest: jest
  # The others are its keys in vite.config.js.
  vitest: 'vitest|include|exclude|lines|branches|functions|statements'
  mocha: mocha
  c8: 'c8|nyc'
  nyc: nyc
  stryker: stryker
  golangci-lint: golangci
  staticcheck: staticcheck
  cargo: 'clippy|tarpaulin|(?:workspace\.)?lints'
  rubocop: rubocop
  rspec: 'rspec|simplecov'
  phpstan: phpstan
  shellcheck: shellcheck
  semgrep: 'semgrep|git'
  rg: 'rg|git|ignore'
  fd: 'fd|git|ignore'
  ag: 'git|ignore'
  ast-grep: 'sg|git|ignore'

# The keys of those settings that change no result.
harmless_keys: 'markers|asyncio_\w+|pythonpath|outDir|sourceMap|declaration|\$schema'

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
  any: '(?:\bas|:)\ any(?=\ ?[,;=)\[\]{}>]|$) | \bcast\(\s*(?:typing\.)?Any\b'
