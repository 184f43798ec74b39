"""`pmdsl lsp`: the language server. It checks text as `pmdsl check` does, and evaluates no query."""

from importlib.util import find_spec

from pmdsl.core.errors import Unsupported


def serve() -> None:
    if find_spec("pygls") is None:
        raise Unsupported("`pmdsl lsp` needs pygls", hint='install it with `pip install "pmdsl[lsp]"`')
    from pmdsl.ui.lsp.server import server

    server.start_io()
