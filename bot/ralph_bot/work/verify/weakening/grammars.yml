# How to find tests in each brace language, as ast-grep rules: https://ast-grep.github.io/reference/rule.html
#   paths:   the files that a test runner collects. The lookahead for the extension keeps the search linear.
#   test:    a test
#   marker:  anything that skips or focuses tests
#   alias:   a name under which a file imports its runner's `test`
typescript: &script
  paths: '(?s)^(?=.*\.[cm]?ts$).*?(?:[._-](?:test|spec|cy)|(?:^|/)(?:(?:tests?|__tests__|spec|e2e)/.*|test(?:-[^/]*)?))\.\w+$'
  comment: {kind: comment}
  test:
    kind: call_expression
    all:
      - has:
          field: function
          regex: '^([xf]?it|x?test|specify|(t|Deno)\.test)(\.(only|skip|todo|fixme|concurrent|serial|failing))*(?s:\.(each|for|skipIf|runIf)\s*[(`<].*)?$'
      - has: &titled {field: arguments, has: {nthChild: 1, any: [kind: string, kind: template_string]}}
  marker:
    any:
      - kind: member_expression
        regex: '^(it|test|describe|suite|context|specify)(\.\w+)*\.(skip|only|todo|fixme|fails?|failing|skipIf)$'
      - {kind: member_expression, regex: '^(t|this|ctx)\.(skip|todo)$', inside: {kind: call_expression, field: function}}
      - {kind: identifier, regex: '^(xit|xtest|xdescribe|xcontext|fdescribe)$'}
      - {kind: identifier, regex: '^fit$', inside: {kind: call_expression, has: *titled}}
      - kind: pair
        regex: '^(skip|only|todo)\s*:\s*(true|["''])'
        inside: {kind: object, inside: {kind: arguments, follows: {regex: '^(it|test|describe|suite)$'}}}
  alias:
    kind: identifier
    any:
      - inside: {kind: import_specifier, field: alias, regex: '^(test|it) as '}
      - inside: {kind: import_clause, precedes: {stopBy: end, regex: '^["''](node:test|ava|tape)["'']$'}}
      - inside: {kind: variable_declarator, field: name, regex: '=\s*require\(["''](node:test|ava|tape)["'']\)$'}
tsx:
  <<: *script
  paths: '(?s)^(?=.*\.[cm]?(?:jsx?|tsx)$).*?(?:[._-](?:test|spec|cy)|(?:^|/)(?:(?:tests?|__tests__|spec|e2e)/.*|test(?:-[^/]*)?))\.\w+$'
go:
  paths: '_test\.go$'
  comment: {kind: comment}
  test:
    any: [kind: function_declaration, kind: method_declaration]
    has: {field: name, regex: '^(Test|Fuzz|Example)([^a-z]|$)'}
  marker:
    any:
      - {kind: selector_expression, regex: '\b([tbf]|tb|T\(\))\.Skip(f|Now)?$'}
      - {any: [kind: identifier, kind: field_identifier], regex: '^[FPX](It|Describe|Context)$'}
rust:
  paths: '\.rs$'
  comment: &comments {any: [kind: line_comment, kind: block_comment]}
  test:
    kind: function_item
    follows: {kind: attribute_item, regex: '^#\[(\w+::)*(test|rstest|test_case)\b', stopBy: {not: {kind: attribute_item}}}
  marker: {kind: attribute_item, regex: '^#\[(ignore|cfg_attr\([^\]]*\bignore|cfg\(any\(\)\))'}
  # The parser does not look inside a macro such as `proptest!`. Its name is replaced, to make it a module.
  macro: {kind: macro_invocation, regex: '#\[test\]'}
java:
  paths: '(?s)^(?=.*\.java$).*?(?:(?:^|/)(?:tests?|\w+Test)/.*|Tests?|IT)\.java$'
  comment: *comments
  test:
    kind: method_declaration
    any:
      - has: &annotated {kind: modifiers, regex: '@(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory)\b'}
      - regex: '^[^{]*\bpublic\s+void\s+test'
  marker:
    any:
      - {any: [kind: annotation, kind: marker_annotation], regex: &skip '^@(\w+\.)*(Disabled\w*|Enabled\w+|Ignore)\b'}
      - {kind: identifier, regex: &assume '^assume(True|False|That)$'}
      - {kind: element_value_pair, regex: &off '^enabled\s*=\s*false$', inside: &test {kind: annotation, regex: '^@Test', stopBy: end}}
kotlin:
  paths: '(?s)^(?=.*\.kt$).*?(?:(?:^|/)(?:tests?|\w+Test)/.*|Tests?|IT)\.kt$'
  comment: {any: [kind: line_comment, kind: multiline_comment]}
  test: {kind: function_declaration, has: *annotated}
  marker:
    any:
      - {kind: annotation, regex: *skip}
      - {kind: simple_identifier, regex: *assume}
      - {kind: value_argument, regex: *off, inside: *test}
