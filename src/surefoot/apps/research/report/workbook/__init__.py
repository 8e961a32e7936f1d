"""A report as a spreadsheet whose totals, figures and metrics are live formulas."""
