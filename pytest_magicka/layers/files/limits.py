"""Size limits of a loadout file, and the error for a file that cannot be parsed."""

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 500_000
MAX_CHARACTERS = 8_000_000  # in keys and scalars, with aliases expanded
MAX_EXPANDED_PARTS = 5_000_000  # skills, triggers, effects and slots, summed over the loadouts
MAX_REASON_LENGTH = 10_000
MAX_VIOLATIONS = 10_000


class ReadError(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def create_syntax_error(language: str, problem: str, text: str, line: int) -> ReadError:
    """The message quotes the line with escapes, so that a tab or a no-break space is visible."""
    lines = text.rstrip().split("\n")
    line = min(line, len(lines))
    quoted = lines[line - 1].strip(" \r")[:80]
    return ReadError(f"This is not valid {language}: {problem}. The line is {quoted!r}.", line)


def create_depth_error(line: int | None = None) -> ReadError:
    return ReadError(f"Values are nested more than {MAX_DEPTH} deep. Flatten them.", line)


def create_duplicate_key_error(key: object, first_line: int, line: int) -> ReadError:
    return ReadError(f"The key {key!r:.80} is repeated from line {first_line}. Keep one.", line)
