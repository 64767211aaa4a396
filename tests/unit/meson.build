# Each NAME_test.c is one cmocka program; tests/test_unit.py runs them.
unit_tests = {
  'base': [base],
}

cmocka = dependency('cmocka', required: false)
if cmocka.found()
  programs = []
  foreach name, needs : unit_tests
    programs += executable(name + '_test', name + '_test.c',
      dependencies: needs + [cmocka], build_by_default: false)
  endforeach
  alias_target('unit-tests', programs)
endif
