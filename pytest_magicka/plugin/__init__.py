"""The pytest entry point. It imports only pytest until a flag, fixture or marker is used."""

import os
from collections.abc import Generator

import pytest

from pytest_magicka.gc_threshold import raise_gc_threshold
from pytest_magicka.plugin.fixtures import (
    magicka_figures,
    magicka_reference,
    magicka_under_test,
    magicka_universe,
)
from pytest_magicka.plugin.markers import MARKERS, get_gate_marker
from pytest_magicka.plugin.options import get_mode, has_run_option, pytest_addoption
from pytest_magicka.plugin.promotion import Promotion
from pytest_magicka.plugin.roles import register_role

__all__ = [
    "magicka_figures",
    "magicka_reference",
    "magicka_under_test",
    "magicka_universe",
    "pytest_addoption",
]

MAX_WORKERS = 16


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    """pytest-cov reads the early options here to decide whether workers will start."""
    early_options = early_config.known_args_namespace
    if has_run_option(early_options) and hasattr(early_options, "dist"):
        early_options.dist = "load"
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """Start workers for the gates, before xdist reads its options."""
    option = config.option
    if get_mode(config) and hasattr(option, "numprocesses") and not hasattr(config, "workerinput"):
        if option.numprocesses is None and not option.tx:
            option.numprocesses, option.dist, option.magicka_own_workers = "auto", "load", True
            option.maxprocesses = option.maxprocesses or MAX_WORKERS
        elif option.tx and option.dist == "no":  # xdist would silently ignore them
            option.dist = "load"
        elif option.dist == "each" and (option.numprocesses or option.tx):
            raise pytest.UsageError(
                "--dist each would make every worker repeat every job of the gates. Use another "
                "mode, such as --dist load."
            )
        option.maxschedchunk = option.maxschedchunk or 1
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    for marker, report in MARKERS.items():
        config.addinivalue_line("markers", f"{marker}: a magicka gate in {report}")
    config.pluginmanager.register(Promotion(config))
    if mode := get_mode(config):
        # Idle BLAS threads spin for a while in every process that imports numpy or scipy.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
        with raise_gc_threshold():
            register_role(config, mode)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.magicka_only and (others := [i for i in items if not get_gate_marker(i)]):
        items[:] = filter(get_gate_marker, items)
        config.hook.pytest_deselected(items=others)
