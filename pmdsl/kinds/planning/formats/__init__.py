"""Other tools' files of planning problems."""
