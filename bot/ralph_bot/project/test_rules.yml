# How to find tests in each language, as ast-grep rules: https://ast-grep.github.io/reference/rule.html
#   paths:   the files that a test runner collects. The lookahead for the extension keeps the search linear.
#   test:    a test
#   marker:  anything that skips or focuses tests
#   group:   a set of tests, to all of which a marker on it or in its setup applies
#   conditional: a marker that has a condition of its own
#   branch:  code that makes a marker inside it conditional
#   functions: the kinds of node that define a helper function (a list, and not a rule)
#   alias:   a name under which a file imports its runner's `test`
#   imported_marker, named_marker: an import and an assignment that give a marker a name
#   reference: a use of such a name
python:
  paths: '(?:^|/)(?:test[^/]*|[^/]*_tests?|conftest)\.py$'
  comment: {kind: comment}
  test:
    kind: function_definition
    has: {field: name, regex: '^test'}
    not:
      inside:
        stopBy: end
        any:
          - kind: function_definition
          - {kind: decorated_definition, has: {kind: decorator, regex: '^[^(]*fixture\b'}}
          - kind: class_definition
            not: {any: [has: {field: superclasses, regex: '\w'}, has: {field: name, regex: '^Test|(Tests|Mixin|Base)$'}]}
          - {kind: if_statement, has: {field: condition, any: &constants [kind: 'true', kind: 'false', kind: none, kind: integer]}}
  reference: &reference
    kind: identifier
    not:
      any:
        - inside: {any: [kind: dotted_name, kind: aliased_import, kind: parameters]}
        - inside: {field: attribute, kind: attribute}
        - inside: {field: name, any: [kind: function_definition, kind: class_definition, kind: keyword_argument, kind: default_parameter]}
  marker:
    any:
      - any: [kind: attribute, *reference]
        regex: '(?x) ^(pytest|unittest)\s*\.\s*(skip|xfail|exit)$ | ^(collect_ignore(_glob)?|__test__)$
          | \b(mark\s*\.\s*(skip|skipif|xfail|only)|skipIf|skipUnless|[sS]kipTest|expectedFailure|importorskip)$'
      - kind: identifier
        regex: '^(pytest_(ignore_collect|collection_modifyitems|runtest_makereport)|load_tests)$'
        inside: {field: name, kind: function_definition}
  conditional:
    any: [kind: attribute, kind: identifier]
    all:
      - any:
          - regex: 'importorskip$'
          - regex: '(skipif|skipIf|skipUnless|mark\.xfail)$'
            precedes:
              kind: argument_list
              has:
                any:
                  - {nthChild: 1, not: {any: [kind: keyword_argument, any: *constants]}}
                  - {kind: keyword_argument, regex: '^condition\b', not: {has: {any: *constants}}}
  group: {kind: class_definition, not: {inside: {stopBy: end, kind: function_definition}}}
  branch:
    any:
      - any: [kind: except_clause, kind: elif_clause]
      - {kind: if_statement, not: {has: {field: condition, any: *constants}}}
      - {kind: conditional_expression, not: {has: {nthChild: 2, any: *constants}}}
  functions: [function_definition]
  imported_marker:
    any:
      - kind: wildcard_import
        inside: &from_runner {kind: import_from_statement, has: {field: module_name, regex: '^(pytest|unittest)$'}}
      - {kind: dotted_name, regex: '^(skip|xfail)$', inside: *from_runner}
      - {kind: identifier, inside: {kind: aliased_import, regex: '^(skip|xfail)\s', inside: *from_runner}}
  named_marker:
    kind: assignment
    regex: '^\w+\s*=\s*[\w.]*(mark\.|unittest)'
    not: {regex: '^pytestmark\b'}
    inside: {kind: expression_statement, inside: {kind: module}}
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
  conditional: {kind: member_expression, regex: 'skipIf$'}
  group:
    kind: call_expression
    all:
      - has: {field: function, regex: '^([xf]?(describe|context|it)|suite|test)\b', not: {regex: '\.(before|after)\w*$'}}
      - has: {field: arguments, has: {any: [kind: arrow_function, kind: function_expression]}}
  branch: {any: [kind: if_statement, kind: ternary_expression, kind: binary_expression, kind: catch_clause]}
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
  branch: {any: [kind: if_statement, kind: expression_case]}
  functions: [function_declaration, method_declaration]
rust:
  paths: '\.rs$'
  comment: &comments {any: [kind: line_comment, kind: block_comment]}
  test:
    kind: function_item
    follows: {kind: attribute_item, regex: '^#\[(\w+::)*(test|rstest|test_case)\b', stopBy: {not: {kind: attribute_item}}}
  marker: {kind: attribute_item, regex: '^#\[(ignore|cfg_attr\([^\]]*\bignore|cfg\(any\(\)\))'}
  conditional: {kind: attribute_item, regex: '^#\[cfg_attr'}
  group: {kind: mod_item}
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
  conditional: {any: [kind: annotation, kind: marker_annotation, kind: identifier], regex: &conditional '^assume|^@(\w+\.)*(Disabled\w|Enabled)'}
  group: &class {kind: class_declaration}
  branch: {any: [kind: if_statement, kind: catch_clause]}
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
  conditional: {any: [kind: annotation, kind: simple_identifier], regex: *conditional}
  group: *class
  branch: {kind: if_expression}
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
  branch: {any: [kind: if, kind: unless, kind: if_modifier, kind: unless_modifier, kind: rescue]}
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
  branch: {any: [kind: if_statement, kind: catch_clause]}
  functions: [method_declaration]
