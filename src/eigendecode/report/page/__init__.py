"""What only the HTML page holds: its template, cards, tables and methods paragraph."""
