"""N-gram language models over words or letters."""
