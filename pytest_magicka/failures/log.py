"""The failures that one search has found: for each cause, a count and a short play."""

from collections import Counter
from collections.abc import Callable

from pytest_magicka.failures.model import Failure

_SHORTER = 0.5  # the share of its size under which a play replaces the one that is kept


class FailureLog:
    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._failures: dict[str, Failure] = {}

    def __len__(self) -> int:
        return len(self._failures)

    def add(
        self, cause: str, size: int, confirm: Callable[[], Failure | None], count: int = 1
    ) -> None:
        """`confirm` replays the case. It is called only if the case would be kept."""
        kept = self._failures.get(cause)
        if kept is None or size < _SHORTER * kept.case.size:
            if (failure := confirm()) is None:
                return
            self._failures[cause] = failure
        self._counts[cause] += count

    def list_failures(self) -> list[Failure]:
        return [
            failure.model_copy(update={"count": self._counts[cause]})
            for cause, failure in self._failures.items()
        ]
