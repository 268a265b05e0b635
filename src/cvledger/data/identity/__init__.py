"""Which rows are the same rows: across versions of a table, and within one.

- `identify.make_keys` and `carry_over` give rows their identities; `keys.match_rows` finds the
  rows of one table in another.
- `copies.obvious_copies` and `all_copies` number the sets of copies in a table.
- `history.assign_units` joins copies and groups into units, and remembers when each row came.
"""
