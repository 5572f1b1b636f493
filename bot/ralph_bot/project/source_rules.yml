# What to look for in each language, as ast-grep rules: https://ast-grep.github.io/reference/rule.html
#   functions:    the kinds of node that define a function (a list, and not a rule)
#   inline_test:  tests in a file of code
#   stub:         a statement that says that the code is not written
#   debug:        a statement that is only of use while debugging
#   swallowed:    code that keeps an assertion from failing its test
#   literal:      a string or a number
#   comparison:   a test for equality
#   branch:       an `if`, or a conditional expression
#   case:         one case of a `switch` or `match`
#   table:        a dictionary literal
#   runner_check: code that asks whether a test runner started it
python:
  functions: [function_definition, lambda]
  comment: {kind: comment}
  stub:
    any:
      - kind: raise_statement
        any:
          - regex: '^raise NotImplemented(Error)?(\(\))?$'
          - has:
              stopBy: end
              kind: string
              regex: &unwritten '(?i)\b(todo|fixme|stub|implement (me|this|later)|(not|to be) (yet implemented|implemented yet))\b|^.(not |un)implemented\W*$'
          # A function that does nothing else, whatever its message.
          - {regex: '^raise NotImplementedError', inside: {kind: block, inside: {kind: function_definition}, not: {has: {kind: if_statement}}}}
      # An empty method is usually a hook for subclasses, and an empty decorated function a declaration.
      - any: [kind: pass_statement, {kind: expression_statement, regex: '^\.\.\.$'}]
        inside:
          kind: block
          not: {has: {not: {any: [kind: comment, regex: '^(pass$|\.\.\.$|[rR]?["''])']}}}
          inside: {kind: function_definition, inside: {kind: module}, not: {has: {field: name, regex: 'no_?op|nothing'}}}
  debug:
    kind: call
    any:
      - has: {field: function, regex: '^(breakpoint|i?pdb\.set_trace)$'}
      - regex: '^print\(\s*f?["'']\W*(DEBUG|DBG|XXX|HERE)\b'
  swallowed:
    any:
      - kind: try_statement
        not: {has: {kind: else_clause}}
        all:
          - has: {field: body, has: &python_assertion {stopBy: end, any: [kind: assert_statement, {kind: call, regex: '^[\w.]*\b(assert\w*|fail)\('}]}}
          - has:
              kind: except_clause
              regex: '^except\s*(:|[^:]*\b(AssertionError|Exception|BaseException)\b)'
              has: {kind: block, not: {has: {not: {any: [kind: comment, regex: '^(pass|continue|return|\.\.\.)$|^(print|log\w*\.\w+|warnings\.warn|pytest\.(skip|xfail)|self\.skipTest)\(']}}}}
      - kind: with_statement
        regex: '^with [\w.]*suppress\([^)]*\b(AssertionError|Exception|BaseException)\b'
        has: {field: body, has: *python_assertion}
      - kind: boolean_operator
        regex: '\sor\s+(True|1)$|^True\s+or\s'
        inside: {any: [kind: assert_statement, {kind: argument_list, follows: {regex: 'assert(True|_)$'}}]}
      # A tuple is always true.
      - {kind: assert_statement, has: {kind: tuple, nthChild: 1}}
  literal: {any: [kind: string, kind: integer, kind: float]}
  comparison: {kind: comparison_operator, has: {regex: '^(==|in)$'}}
  branch: {any: [kind: if_statement, kind: elif_clause, kind: conditional_expression]}
  case: {kind: case_clause}
  table: {kind: dictionary}
  runner_check:
    any:
      - {kind: string, regex: '^.PYTEST_CURRENT_TEST.$'}
      - {kind: comparison_operator, regex: '^.(pytest|unittest). in sys\.(modules|argv)'}

typescript: &script
  functions: [function_declaration, generator_function_declaration, function_expression, arrow_function, method_definition]
  comment: {kind: comment}
  stub:
    kind: throw_statement
    any:
      - has: {stopBy: end, any: [kind: string, kind: template_string], regex: *unwritten}
      - regex: '^throw new NotImplemented\w*\(\)'
  debug:
    any:
      - kind: debugger_statement
      - {kind: call_expression, regex: '^console\.(log|error)\(\s*["''`]\W*(DEBUG|DBG|XXX|HERE)\b'}
  swallowed:
    any:
      - kind: try_statement
        all:
          - has: {field: body, has: &script_assertion {stopBy: end, kind: call_expression, regex: '^(t\.)?(assert|expect)\b'}}
          - has: {field: handler, has: &script_nothing {kind: statement_block, not: {has: {not: {any: [kind: comment, regex: '^([{}]|(return|continue);?)$|^console\.']}}}}}
      - kind: call_expression
        all:
          - has: {field: function, regex: '\.catch$', has: *script_assertion}
          - has: {field: arguments, has: {has: {field: body, any: [*script_nothing, regex: '^(null|undefined)$|^console\.']}}}
      - kind: binary_expression
        regex: '\|\|\s*true$|^true\s*\|\|'
        inside: {kind: arguments, follows: {regex: '^(t\.)?(assert(\.ok)?|expect|ok)$'}}
  literal: {any: [kind: string, kind: template_string, kind: number]}
  comparison: {kind: binary_expression, has: {field: operator, regex: '^===?$'}}
  branch: {any: [kind: if_statement, kind: ternary_expression]}
  case: {kind: switch_case}
  table: {kind: object}
  runner_check: {kind: member_expression, regex: '^process\.env\.(NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST)$'}
tsx: *script

go:
  functions: [function_declaration, method_declaration, func_literal]
  comment: {kind: comment}
  stub:
    kind: call_expression
    regex: '^(panic|errors\.New|fmt\.Errorf)\('
    has: {field: arguments, has: {kind: interpreted_string_literal, regex: *unwritten}}
    inside: {stopBy: end, kind: block}
  debug: {kind: call_expression, regex: '^(fmt\.Print\w*|println)\(\s*"\W*(DEBUG|DBG|XXX|HERE)\b'}
  swallowed:
    # It compares, and then only logs the difference.
    kind: if_statement
    not: {has: {field: alternative, regex: '.'}}
    all:
      - has: {field: condition, regex: '!=|^!.*Equal', not: {regex: '!=\s*(nil|"")'}}
      - has: {field: consequence, not: {has: {kind: statement_list, has: {not: {any: [kind: comment, regex: '^\s*$|^(t\.(Log|Skip)|fmt\.Print)\w*\(']}}}}}
  literal: {any: [kind: interpreted_string_literal, kind: raw_string_literal, kind: int_literal, kind: float_literal]}
  comparison: {kind: binary_expression, has: {field: operator, regex: '^==$'}}
  branch: {kind: if_statement}
  case: {kind: expression_case}
  table: {kind: literal_value, follows: {kind: map_type}}
  runner_check: {kind: call_expression, regex: '^(testing\.Testing\(\)|flag\.Lookup\("test\.v"\))$'}

rust:
  functions: [function_item, closure_expression]
  inline_test:
    any: [kind: mod_item, kind: function_item, kind: impl_item]
    follows: {kind: attribute_item, regex: '^#\[(cfg\((all\()?test\b|(\w+::)*(rs)?test\b)', stopBy: {not: {kind: attribute_item}}}
  comment: &comments {any: [kind: line_comment, kind: block_comment]}
  stub:
    kind: macro_invocation
    any:
      - regex: '^todo!|^unimplemented!\(\)'
      - {regex: '^(panic|unimplemented)!', has: {stopBy: end, kind: string_literal, regex: *unwritten}}
  debug: {kind: macro_invocation, regex: '^dbg!|^e?println!\(\s*"\W*(DEBUG|DBG|XXX|HERE)\b'}
  swallowed:
    any:
      - any: [{kind: let_declaration, regex: '^let _\w* ='}, {kind: expression_statement, regex: '\)(\.ok\(\))?;$', not: {regex: '\.(unwrap|expect)\w*\([^()]*\);$'}}]
        has: {kind: call_expression, regex: '^(\w+::)*catch_unwind\(', has: {stopBy: end, kind: macro_invocation, regex: '^assert'}}
      - {kind: macro_invocation, regex: '(?s)^assert!\(.*\|\|\s*true\s*\)$', not: {regex: '[(,]\s*\|\|\s*true'}}
  literal: {any: [kind: string_literal, kind: integer_literal, kind: float_literal]}
  comparison: {kind: binary_expression, has: {field: operator, regex: '^==$'}}
  branch: {kind: if_expression}
  case: {kind: match_arm}
  runner_check: {kind: macro_invocation, regex: '^cfg!\(test\)$'}

java:
  functions: [method_declaration, constructor_declaration, lambda_expression]
  comment: *comments
  stub:
    kind: throw_statement
    any:
      - has: {stopBy: end, kind: string_literal, any: [regex: *unwritten, regex: '^"(Unimplemented method|Not supported yet)']}
      - regex: '^throw new NotImplemented\w*\(\)'
  debug: {kind: method_invocation, regex: '^System\.(out|err)\.print\w*\(\s*"\W*(DEBUG|DBG|XXX|HERE)\b'}
  swallowed:
    any:
      - kind: try_statement
        all:
          - has: {field: body, has: {stopBy: end, any: [kind: assert_statement, {kind: method_invocation, regex: '^[\w.]*\b(assert\w*|fail)\('}]}}
          - has:
              kind: catch_clause
              regex: '^catch\s*\([^)]*\b(Assertion\w*Error|Throwable|Error)\b'
              has: {kind: block, not: {has: {not: {any: [*comments, regex: '^([{}]|return;|continue;)$|^System\.(out|err)\.|printStackTrace']}}}}
      - kind: binary_expression
        regex: '\|\|\s*true$|^true\s*\|\|'
        inside: {kind: argument_list, follows: {regex: '^assertTrue$'}}
  literal: {any: [kind: string_literal, kind: decimal_integer_literal, kind: decimal_floating_point_literal]}
  comparison:
    any:
      - {kind: binary_expression, has: {field: operator, regex: '^==$'}}
      - {kind: method_invocation, has: {field: name, regex: '^equals(IgnoreCase)?$'}}
  branch: {any: [kind: if_statement, kind: ternary_expression]}
  case: {any: [kind: switch_block_statement_group, kind: switch_rule]}
