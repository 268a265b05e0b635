"""Test rows and folds that do not leak.

`split.split_table` sets the test rows apart, and `folds.make_folds` divides the rest.
`settings.check_settings` refuses what contradicts itself. `findings` reads the rows' evidence:
`choose_split` for a new project, and `find_leaks` and `find_warnings` for a split that is given.
"""
