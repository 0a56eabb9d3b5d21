"""Rewrite the gates' sections of docs/reference/gates.md: python -m scripts.generate_gates_page

A gate's example failure is the indented block of its module's docstring. Without one, it is the
real message for a fake in tests/gallery. That is slow, so the page's present text is kept unless
`--refresh` is given.
"""

import inspect
import re
import sys
import textwrap
from pathlib import Path

from pytest_magicka.gates.model import Report
from pytest_magicka.gates.registry import BUILT_IN_GATES, GATES
from pytest_magicka.gates.results import Check
from tests.gallery import GALLERY

PAGE = Path(__file__).parents[1] / "docs/reference/gates.md"
BEGIN = "<!-- Generated from the gates' modules by scripts/generate_gates_page.py. -->\n"
END = "<!-- End of the generated part. -->\n"
MAX_EXAMPLE_LINES = 4
FEATURES = {
    "reads": "a log of reads",
    "turns": "a turn",
    "beliefs": "observation state",
    "time": "time state",
    "executors": "a second executor",
    "domains": "a second domain",
    "runes": "a second rune",
    "under_test": "a runtime under test",
    "perturbations": "a state that can be perturbed",
}


def build_gallery_example(gate):
    for fake in GALLERY:
        for key in fake.caught_by:
            if key.partition(".")[0] == gate.id:
                lines = [f"{fake.get_worst_check(key)}.", *fake.build_example(key)]
                return "\n".join(textwrap.shorten(line, 130) for line in lines[:MAX_EXAMPLE_LINES])
    sys.exit(f"{gate.id} has no example. Add a fake for it to tests/gallery, or an indented block "
             "to its module's docstring.")  # fmt: skip


def format_thresholds(gate):
    for name, (comparison, value, unit) in gate.limits.items():
        threshold = Check("", 0, comparison, value, unit, 1).shown_threshold
        yield f"`{gate.get_threshold_key(name)}` {threshold}"


def format_gate(gate, known_examples):
    question, *paragraphs = (
        inspect.getmodule(gate.compute_measurements).__doc__.strip().split("\n\n")
    )
    definition = "\n\n".join(text for text in paragraphs if not text.startswith("    "))
    example = textwrap.dedent("\n".join(text for text in paragraphs if text.startswith("    ")))
    example = example or known_examples.get(gate.id) or build_gallery_example(gate)
    requirements = " and ".join(FEATURES[feature] for feature in gate.requires)
    limits = f"**Limits:** {'; '.join(format_thresholds(gate))}."
    return "\n\n".join(
        [
            f"### `{gate.id}`",
            question,
            f"```text\n{example}\n```",
            textwrap.fill(f"**What to try:** {gate.advice}", 100),
            f"**Definition:** {definition}".replace("** - ", "**\n\n- "),
            textwrap.fill(limits + f" It needs {requirements}." * bool(requirements), 100),
        ]
    )


def generate_page(page, *, refreshes_examples=False):
    head, generated, tail = re.split(f"{re.escape(BEGIN)}|{re.escape(END)}", page)
    known_examples = dict(re.findall(r"(?s)### `(\w+)`\n.*?```text\n(.*?)\n```", generated))
    sections = []
    for report in Report:
        sections.append(f"## `{report.file_stem}`")
        gates = (gate for gate in (GATES | BUILT_IN_GATES).values() if gate.report is report)
        sections += (format_gate(g, {} if refreshes_examples else known_examples) for g in gates)
    return "".join([head, BEGIN, "\n", "\n\n".join(sections), "\n\n", END, tail])


if __name__ == "__main__":
    text = generate_page(PAGE.read_text("utf-8"), refreshes_examples="--refresh" in sys.argv)
    PAGE.write_text(text, "utf-8")
