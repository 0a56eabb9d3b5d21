"""Fixtures for users' own gates, with lazy imports.

They have session scope, since Hypothesis rejects function-scoped fixtures.
"""

# pytest reads each signature at start-up, and evaluating annotations would resolve the imports.
from __future__ import annotations

__lazy_modules__ = [
    "magicka_runtime",
    "pytest_magicka.plugin.figures",
    "pytest_magicka.plugin.project",
    "pytest_magicka.plugin.state",
]

import pytest

from magicka_runtime import Game, Runtime, Universe
from pytest_magicka.plugin.figures import Figures
from pytest_magicka.plugin.project import fail_on_setup_error, get_universe
from pytest_magicka.plugin.state import RUN_STATE


@pytest.fixture(scope="session")
def magicka_universe(pytestconfig: pytest.Config) -> Universe | Game:
    """The configured universe or game."""
    with fail_on_setup_error():
        return get_universe(pytestconfig)


@pytest.fixture(scope="session")
def magicka_reference(magicka_universe: Universe | Game) -> Runtime:
    """The universe's reference runtime, ready to run."""
    with fail_on_setup_error():
        return _prepare_runtime(magicka_universe, magicka_universe.reference)


@pytest.fixture(scope="session")
def magicka_under_test(magicka_universe: Universe | Game) -> Runtime:
    """The universe's runtime under test, ready to run."""
    with fail_on_setup_error():
        if isinstance(magicka_universe, Game):
            runtime: Runtime | None = magicka_universe.universe.create_port_runtime()
        else:
            runtime = magicka_universe.under_test
        if runtime is None:
            pytest.skip("The universe has no runtime under test. Give it under_test=....")
        return _prepare_runtime(magicka_universe, runtime)


@pytest.fixture(scope="session")
def magicka_figures(pytestconfig: pytest.Config) -> Figures:
    """What this run measured, as `magicka_figures[gate][subject]`."""
    state = pytestconfig.stash.get(RUN_STATE, None)
    if state is None:
        pytest.skip("Figures come from a run of the gates. Add --magicka-fast or --magicka-full.")
    with fail_on_setup_error():
        state.project.require_universe()
    assert state.run is not None
    return Figures(state.run)


def _prepare_runtime(universe: Universe | Game, runtime: Runtime) -> Runtime:
    """Compile now, so that it does not count against the deadline of the first example."""
    runtime.prepare(universe.schema)
    return runtime
