"""Which rows are the same rows: across versions of a table, and within one."""
