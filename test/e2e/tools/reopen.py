"""Prints the verdicts that openpyxl reads from each workbook, in normal and read-only mode, and its filter and table ranges."""
import json
import sys

import openpyxl


def read_verdicts(sheet):
    column, found = None, []
    for row in sheet.iter_rows(values_only=True):
        if column is None:
            column = row.index("verdict") if "verdict" in row else None
        elif len(row) > column and row[column - 1]:
            found.append(row[column] or row[column - 1])
    return found


report = {}
for path in sys.argv[1:]:
    whole = openpyxl.load_workbook(path).worksheets[0]
    streamed = openpyxl.load_workbook(path, read_only=True).worksheets[0]
    report[path] = {
        "whole": read_verdicts(whole),
        "streamed": read_verdicts(streamed),
        "ranges": [whole.auto_filter.ref or ""] + [table.ref for table in whole.tables.values()],
    }
print(json.dumps(report))
