# How to find tests in each language other than Python, as ast-grep rules: https://ast-grep.github.io/reference/rule.html
#   paths:   the files that a test runner collects. The lookahead for the extension keeps the search linear.
#   test:    a test
#   marker:  anything that skips or focuses tests
#   group:   a set of tests, to all of which a marker on it or in its setup applies
#   branches, functions: the kinds of node that make a skip conditional, and that define a helper function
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
  group:
    kind: call_expression
    all:
      - has: {field: function, regex: '^([xf]?(describe|context|it)|suite|test)\b', not: {regex: '\.(before|after)\w*$'}}
      - has: {field: arguments, has: {any: [kind: arrow_function, kind: function_expression]}}
  branches: [if_statement, ternary_expression, binary_expression, catch_clause]
  functions: [function_declaration]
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
  group: {kind: source_file}
  branches: [if_statement, expression_case]
  functions: [function_declaration, method_declaration]
rust:
  paths: '\.rs$'
  comment: &comments {any: [kind: line_comment, kind: block_comment]}
  test:
    kind: function_item
    follows: {kind: attribute_item, regex: '^#\[(\w+::)*(test|rstest|test_case)\b', stopBy: {not: {kind: attribute_item}}}
  marker: {kind: attribute_item, regex: '^#\[(ignore|cfg_attr\([^\]]*\bignore|cfg\(any\(\)\))'}
  group: {kind: mod_item}
  branches: []
  functions: [function_item]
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
  group: &class {kind: class_declaration}
  branches: [if_statement, catch_clause]
  functions: [method_declaration]
kotlin:
  paths: '(?s)^(?=.*\.kt$).*?(?:(?:^|/)(?:tests?|\w+Test)/.*|Tests?|IT)\.kt$'
  comment: {any: [kind: line_comment, kind: multiline_comment]}
  test: {kind: function_declaration, has: *annotated}
  marker:
    any:
      - {kind: annotation, regex: *skip}
      - {kind: simple_identifier, regex: *assume}
      - {kind: value_argument, regex: *off, inside: *test}
  group: *class
  branches: [if_expression]
  functions: []
ruby:
  paths: '(?:_(?:test|spec)|(?:^|/)test_[^/]*)\.rb$'
  comment: {kind: comment}
  test:
    any:
      - {kind: method, has: {field: name, regex: '^test_'}}
      - kind: call
        all:
          - has: {field: method, regex: '^([xf]?(it|specify|example|scenario)|test)$'}
          - has: {field: block, regex: '.'}
  marker:
    any:
      - kind: identifier
        regex: '^(skip|pending|omit|[xf](it|specify|example|scenario|describe|context))$'
        any:
          - inside: {kind: call, field: method, not: {has: {field: receiver, not: {regex: '^RSpec$'}}}}
          - inside: {any: [kind: body_statement, kind: block_body, kind: then]}
          - inside: {any: [kind: if_modifier, kind: unless_modifier], field: body}
      - any: [{kind: pair, regex: '^(skip|pending|focus):\s*(true|["''])'}, {kind: simple_symbol, regex: '^:(skip|pending|focus)$'}]
        inside: {kind: argument_list, follows: {regex: '^(it|specify|example|scenario|describe|context)$'}}
  group:
    any: [kind: class, {kind: call, has: {field: method, regex: '^[xf]?(describe|context|feature)$'}}]
  branches: [if, unless, if_modifier, unless_modifier, rescue]
  functions: [method]
csharp:
  paths: '\.cs$'
  comment: {kind: comment}
  test:
    kind: method_declaration
    has:
      kind: attribute_list
      has: {kind: attribute, regex: '^(\w+\.)*(\w*(Fact|Theory)|Test(Case(Source)?)?|(Data)?TestMethod)(Attribute)?\b'}
  marker:
    any:
      - {kind: identifier, regex: '^(Ignore|Explicit)$', inside: {kind: attribute, field: name}}
      - kind: identifier
        regex: '^(Skip|Ignore)$'
        nthChild: 1
        inside: {stopBy: end, kind: attribute, regex: '^(\w*(Fact|Theory)|InlineData|TestCase)\b'}
      - {kind: member_access_expression, regex: '^Assert\.(Ignore|Inconclusive|Skip)$'}
  group: *class
  branches: [if_statement, catch_clause]
  functions: [method_declaration]
