"""Chart parsing of weighted context-free grammars, on numbered symbols."""
