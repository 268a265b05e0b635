"""Optional studies of a finished search, each with one sentence and one chart.

`catalog.STUDIES` lists them by level. A study is one file with a function from a
`finished_search.FinishedSearch` to a `finding.Finding`. `finding.read_results` reads what the
diagnose stage stored.
"""
