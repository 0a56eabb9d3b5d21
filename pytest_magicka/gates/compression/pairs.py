"""The pairwise measurements that `distinct_runes` and `distinct_executors` share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations

from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Measurement

type PairExample = Callable[[int, int, ExampleContext], Iterator[str]]


def measure_pairs(
    names: Sequence[str], likeness: Array, sample_size: int, limit: str, show_pair: PairExample
) -> Findings:
    for a, b in combinations(range(len(names)), 2):
        subject = f"likeness of {names[a]} and {names[b]}"
        yield Measurement(subject, likeness[a, b], sample_size, limit, partial(show_pair, a, b))
    yield {"names": list(names), "likeness": likeness.tolist()}


def measure_twins(
    names: Sequence[str],
    pairs: Iterable[tuple[int, int]],
    likeness: Array,
    sample_size: int,
    show_pair: PairExample,
) -> Findings:
    """`likeness` is asymmetric, so each pair is measured in its worse order."""
    for pair in pairs:
        a, b = max(pair, pair[::-1], key=likeness.__getitem__)
        subject = f"likeness of {names[a]} and {names[b]} with other operands"
        yield Measurement(subject, likeness[a, b], sample_size, "twins", partial(show_pair, a, b))
