"""One self-contained HTML page, with its figures as PDF and its numbers as CSV and JSON."""
