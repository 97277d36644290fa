"""Self-contained HTML pages. `page`, `figures` and `tables` are the parts; each other module is a report."""
