"""A table as the statistics see it."""

from cvledger.core.predictions import Rows
from cvledger.data.table import Table


def rows_of(table: Table) -> Rows:
    return Rows(table.y, table.schema.n_classes, table.unit, table.time, table.weight)
