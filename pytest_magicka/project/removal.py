"""Drop stored failures, and record the reason in the corpus."""

from collections.abc import Sequence
from pathlib import Path

from magicka_runtime import SetupError
from pytest_magicka.project.corpus_history import is_file_stem
from pytest_magicka.replay.corpus import Corpus, replace_files
from pytest_magicka.replay.entries import Entry, Removal
from pytest_magicka.replay.files import lock_directory


def drop_failures(directory: Path, names: Sequence[str], reason: str) -> Removal:
    """`names` are case ids or file names. A file need not exist: CI may have the only copy."""
    if not reason.strip():
        raise SetupError("Dropping a failure needs a reason. Say why it can no longer occur.")
    with lock_directory(directory):
        corpus = Corpus.load(directory, baseline=False)
        files = set[str]()
        ids = set[str]()
        for name in names:
            if name in corpus.promoted or name in corpus.examples:
                ids.add(name)
            elif is_file_stem(stem := Path(name).stem) or f"{stem}.jsonl" in corpus.files:
                files.add(f"{stem}.jsonl")
                ids.update(filter(None, map(_get_id, corpus.files.get(f"{stem}.jsonl", ()))))
            else:
                raise SetupError(
                    f"{directory} has no stored failure {name!r}. Give the id of a case, or the "
                    "name of a file in its failures directory."
                )
        files |= {name for name, stored in corpus.files.items() if ids & set(map(_get_id, stored))}
        entries = (entry for name in sorted(files) for entry in corpus.files.get(name, ()))
        removal = Removal(files=sorted(files), dropped=sorted(ids), reason=reason)
        replace_files(corpus, removal, [entry for entry in entries if _get_id(entry) not in ids])
    return removal


def _get_id(entry: Entry) -> str:
    return "" if isinstance(entry, Removal) else entry.id
