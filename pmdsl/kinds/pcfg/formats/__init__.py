"""Other tools' files for grammars."""
