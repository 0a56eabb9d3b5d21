"""Count the executions that an attack's smaller model fails to reproduce."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.trace.changes import find_accessed_cells
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.sampling.attacks import DOMAIN_MERGING, DOMAIN_REMOVAL, Attack
from pytest_magicka.sampling.first_difference import is_first_difference_large
from pytest_magicka.sampling.sample import Sample, sum_by_variant
from pytest_magicka.sampling.statistics import sum_squares

MAX_RELATIVE_ERROR = 1 / 5  # of the size of an execution's outcome
_MIN_AFFECTED_SHARE = 0.1  # of those concerned; a rarer effect counts as that much less loss


class Losses(NamedTuple):
    """Counts of executions, by the attack's variant."""

    lost: Array
    lost_in_kept_domains: Array
    concerned: Array  # it accesses an altered cell, or is lost
    affected: Array  # its outcome differs at all
    total: Array

    def get_divisor(self, variant: int) -> float:
        """If no execution is concerned, the smaller model reproduces them all."""
        return float(self.concerned[variant] or self.total[variant])

    def get_affected_divisor(self, variant: int) -> float:
        return float(max(self.affected[variant], _MIN_AFFECTED_SHARE * self.get_divisor(variant)))


def count_losses(sample: Sample, attack: Attack) -> Array:
    """Return the fields of `Losses` as rows. Two gates share each attack on the domains."""
    if attack is DOMAIN_REMOVAL or attack is DOMAIN_MERGING:
        return sample.compute_once(_remove_domains if attack is DOMAIN_REMOVAL else _merge_domains)
    return _run_attack(sample, attack)


def _remove_domains(sample: Sample) -> Array:
    return _run_attack(sample, DOMAIN_REMOVAL)


def _merge_domains(sample: Sample) -> Array:
    return _run_attack(sample, DOMAIN_MERGING)


def _encode_futures(sample: Sample) -> Array:
    return sample.context.calibration.outcomes(sample.base.worlds, sample.base_records.states, -1)


def _find_accessed_cells(sample: Sample) -> Array:
    return find_accessed_cells(sample.base, sample.base_records)


def _run_attack(sample: Sample, attack: Attack) -> Array:
    base, calibration = sample.base, sample.context.calibration
    encode, kept_domains = calibration.outcomes, attack.get_kept_domains(sample.schema)
    variants = sample.assign_variants(len(kept_domains))
    compressed = attack.compress(base, variants, calibration)
    holds_changes = attack.get_replaced_domains is not None
    probe = sample.run_probe(replace(compressed, holds_changes=holds_changes), FUTURE_TURNS)
    kept = kept_domains.repeat(np.diff(encode.domain_starts), axis=1).astype(np.float32)[variants]

    def sum_kept_squares(rows: Array) -> Array:
        squares: Array = np.einsum("ij,ij,ij->i", rows, rows, kept)
        return squares

    worlds, states = probe.batch.worlds, probe.records.states
    cast_errors = encode(worlds, states) - sample.outcomes
    future_errors = encode(worlds, states, -1) - sample.compute_once(_encode_futures)
    sizes, tolerance = sum_kept_squares(sample.outcomes), MAX_RELATIVE_ERROR**2
    kept_errors = np.maximum(sum_kept_squares(cast_errors), sum_kept_squares(future_errors))
    is_lost = is_lost_in_kept = kept_errors > tolerance * sizes
    is_affected = kept_errors > 0
    if attack.is_local:
        is_large = is_first_difference_large(sample, probe.records, MAX_RELATIVE_ERROR)
        is_lost = is_lost | is_affected & is_large
    if attack.get_replaced_domains:
        is_affected |= cast_errors.any(axis=1)
        sizes = sum_squares(sample.outcomes)
        is_lost = is_lost | (sum_squares(cast_errors) > tolerance * sizes)
    is_concerned = is_lost | (sizes > 0) & _find_concerned_runs(sample, probe.batch)
    return sum_by_variant(
        variants, len(kept_domains), probe, is_lost, is_lost_in_kept, is_concerned, is_affected
    )


def _find_concerned_runs(sample: Sample, compressed: Batch) -> Array:
    """Return whether the attack altered each run's executor, or a cell that the run accesses."""
    is_altered = is_different(compressed.worlds, sample.base.worlds)
    if sample.context.universe.reference.logs_reads:
        is_altered &= sample.compute_once(_find_accessed_cells)
    is_concerned: Array = is_altered.any(axis=1) | (compressed.executors != sample.base.executors)
    return is_concerned
