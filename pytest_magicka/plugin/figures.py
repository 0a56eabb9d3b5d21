"""The figures of a run, for users' own gates."""

from collections.abc import Iterator, Mapping

import pytest

from magicka_runtime.errors import suggest_name
from pytest_magicka.gates.registry import STATISTICAL_GATES
from pytest_magicka.run.run import Run


class Figures(Mapping[str, Mapping[str, float]]):
    """The measured values of each statistical gate, by subject."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __getitem__(self, gate: str) -> dict[str, float]:
        __tracebackhide__ = True
        if gate not in STATISTICAL_GATES:
            raise KeyError(
                f"No statistical gate is {gate!r}. {suggest_name(gate, STATISTICAL_GATES)}"
            )
        result = self._run.get_result(gate)
        if not result.checks:  # otherwise a test over all figures would pass vacuously
            pytest.fail(f"{gate} has no figures ({result.status}): {result.message}", pytrace=False)
        return {check.subject: check.measured for check in result.checks}

    def __contains__(self, gate: object) -> bool:
        return gate in STATISTICAL_GATES and bool(self._run.get_result(str(gate)).checks)

    def __iter__(self) -> Iterator[str]:
        return (gate for gate in STATISTICAL_GATES if gate in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
