"""Reading data: tables, sequences and corpora."""
