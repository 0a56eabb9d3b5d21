"""The command-line options."""

from argparse import Namespace
from pathlib import Path

import pytest

from pytest_magicka.reports import DEFAULT_REPORT_DIRECTORY


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("magicka", "gates for games with systemic magic").addoption
    add("--magicka-full", action="store_true", help="run the gates in full, as a merge check")
    add("--magicka-fast", action="store_true", help="run the gates at a tenth of the volumes")
    add("--magicka-only", action="store_true", help="leave out tests with no magicka marker")
    add("--magicka-seed", type=int, metavar="N", help="default: from the committed files, else 0")
    add("--magicka-universe", metavar="MODULE:NAME", help="overrides the `universe` setting")
    add("--magicka-budget", metavar="TIME", help="scale the volumes to fit, such as 60s or 5m")
    add("--magicka-report-dir", metavar="DIR", help=f"default: {DEFAULT_REPORT_DIRECTORY}")


def has_run_option(option: Namespace) -> bool:
    return bool(option.magicka_full or option.magicka_fast or option.magicka_budget)


def get_mode(config: pytest.Config) -> str | None:
    option = config.option
    if option.magicka_full and option.magicka_fast:
        raise pytest.UsageError("Give --magicka-full or --magicka-fast, not both.")
    if option.magicka_full:
        return "full"
    return "fast" if has_run_option(option) else None


def get_start_directory(config: pytest.Config) -> Path:
    """Return the working directory if it is inside pytest's root, to support subprojects."""
    directory = config.invocation_params.dir
    return directory if directory.is_relative_to(config.rootpath) else config.rootpath
