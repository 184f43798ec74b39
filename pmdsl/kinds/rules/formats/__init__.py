"""Other tools' files of rules."""
