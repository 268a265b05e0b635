path: ???          # CSV, TSV, Parquet, xlsx or JSON Lines
target: ???        # the column to predict
test_path: null    # a second file, whose rows are the test set
source: null       # where to get the file, shown when it is absent
task: auto         # or classification, regression
positive: null     # the class to flag; by default a yes-like label, else the rarer one
keep_labels: []    # use only the rows with these labels

id: []             # the column or columns that name a row
group: null        # rows that share this column's value stay together
time: null         # nothing trains on its future; a column, or a list such as [year, month, day]
calendar: true     # the weekday, season and hour of that time are features
weight: null       # sample weights
copies: all        # keep copies and near copies together; or obvious, for plain duplicates alone
text: []           # columns of free text
drop: []           # columns that are not features

encoding: utf-8
sheet: null        # of a workbook
column_names: []   # of a file without a header, in its order
decimal: null      # "." or ",", where the file leaves it open
day_first: null    # true if 03/04/2025 is in April, where the file leaves it open
missing: []        # further words that mean "missing"

# How each column is read: number, category, text, date, identifier or constant.
columns: {}
