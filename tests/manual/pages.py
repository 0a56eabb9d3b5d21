"""The Markdown pages of the repository, and their fenced code blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "examples/*/README.md")
    for path in ROOT.glob(pattern)
)
CODE_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def read_page(page):
    return (ROOT / page).read_text(encoding="utf-8")


def find_code_blocks(page, language):
    return [code for tag, code in CODE_BLOCK.findall(read_page(page)) if tag == language]
