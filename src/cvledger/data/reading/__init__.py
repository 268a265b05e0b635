"""From a file's cells to typed columns.

`sources.read_cells` gives a file's columns, `columns.read_column` what one of them holds,
`roles.choose_kinds` their kinds, and `labels.read_labels` the target. `conform` reads new rows as
the training rows were read.
"""
