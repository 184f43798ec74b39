"""`read`: a file's data, by the format that its name gives."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from pmdsl.core import files
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.labels import Value
from pmdsl.core.registry import KINDS

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".fa", ".fasta", ".fna", ".faa"), "fasta"),
    ".conllu": "conllu",
    **dict.fromkeys((".ptb", ".mrg", ".trees", ".tree", ".penn"), "penn"),
    **dict.fromkeys((".txt", ".text", ".md", ""), "text"),
}
_SAVE_AS_CSV = "in the spreadsheet, save the sheet as CSV"


def reader_of(path: Path) -> str:
    extension = files.extension(path)
    if extension not in _READERS:
        hint = _SAVE_AS_CSV if extension in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers") else None
        if extension == ".pm" or any(extension in kind.formats for kind in KINDS.values()):
            hint = f'for a model, write `import "{path.name}"`'
        raise Error(f"cannot read {path}: `read` takes {', '.join(filter(None, _READERS))}", hint=hint)
    return _READERS[extension]


def refuse_workbook(path: Path, start: bytes) -> None:
    if reader_of(path) == "table" and start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Error(f"cannot read {path}: it is a workbook or a zip file under another name", hint=_SAVE_AS_CSV)


def read(path: Path, context: Context) -> Value:
    context.data_files.add(files.real(path))
    reader, data = reader_of(path), files.read_bytes(path)
    refuse_workbook(path, data)
    context.reserve(8 * len(data), f"reading {path}")
    source = files.foreign_text(str(path), data)
    del data
    if reader == "text":
        return source.text
    if not source.text or source.text.isspace():
        raise Error(f"{path} is empty")
    return import_module(f"pmdsl.data.{reader}").read(source, context)
