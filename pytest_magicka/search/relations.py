"""Check a user's relation on its stored cases, and then on generated ones."""

from collections import Counter
from collections.abc import Iterator, Sequence

from magicka_runtime import Batch, GeneratedCase, Relation, SetupError, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.errors import describe_error
from magicka_runtime.world.cases import Cases
from pytest_magicka.failures.model import RELATION_PREFIX, Failure, StoredCase
from pytest_magicka.failures.staleness import find_schema_mismatch, find_world_rejection
from pytest_magicka.failures.variants import has_valid_worlds, iterate_variants
from pytest_magicka.guards.runtime import RuntimeCrash, create_batch_failure
from pytest_magicka.replay.entries import PromotedExample
from pytest_magicka.replay.renaming import describe_unreplayable, find_translation_problem
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sampling.probes import iterate_blocks
from pytest_magicka.search.evidence import RelationChecks


class RelationChecker:
    def __init__(self, universe: Universe, gate: str) -> None:
        self._universe, self._gate = universe, gate
        self._relation: Relation = get_relations(universe)[gate]
        self._run_counts = Counter[str]()

    def search(
        self, context: SamplingContext, stored: Sequence[PromotedExample], output: EvidenceSet
    ) -> None:
        """Stop at the first failing case."""
        try:
            failure = next(self._check_stored(stored), None) or next(self._check_new(context), None)
            output.failures += [failure] if failure else []
        except SetupError as error:  # it concerns this relation alone, so the run continues
            output.add(RelationChecks(errors={self._gate: str(error)}))
        output.add(RelationChecks(dict(self._run_counts), {self._gate: len(stored)}))

    def find_failures(self, case: GeneratedCase) -> Iterator[Failure]:
        return self._check_batch(Cases.from_cases([case]).build_base_batch())

    def _check_stored(self, entries: Sequence[PromotedExample]) -> Iterator[Failure]:
        universe, schema = self._universe, self._universe.schema
        for entry in entries:
            self._run_counts[self._gate] += len(schema.executors)
            case = StoredCase.model_validate(entry.example)
            if reason := (
                find_translation_problem(entry, schema)
                or find_schema_mismatch(case, schema, at_edges=False)
                or find_world_rejection(universe, case)
            ):
                raise SetupError(describe_unreplayable(entry.id, reason))
            for variant in (case.build(schema), *iterate_variants(universe, case)):
                assert isinstance(variant, GeneratedCase)
                for failure in self.find_failures(variant):
                    yield failure.model_copy(update={"case": case})

    def _check_new(self, context: SamplingContext) -> Iterator[Failure]:
        schema, case_count = self._universe.schema, context.volumes.relation_cases
        for indices in iterate_blocks(schema, 0, case_count, len(schema.executors)):
            cases = context.generator.draw((context.seed, "relations"), indices, perturbations=0)
            self._run_counts[self._gate] += len(batch := cases.build_base_batch())
            yield from self._check_batch(batch)

    def _check_batch(self, batch: Batch) -> Iterator[Failure]:
        try:
            violation = next(iter(self._relation.breaches(batch, self._run_batch)), None)
            if violation is None:
                return
            run, message = violation
            failure = create_batch_failure(batch.take([run]), "example", f"{message}.")
        except RuntimeCrash as crash:
            failure = crash.isolate()
        except SetupError:
            raise
        except Exception as error:
            name = self._relation.name
            raise SetupError(f"Relation {name!r} raised {describe_error(error)}") from None
        yield failure.model_copy(update={"gate": self._gate, "cause": self._gate})

    def _run_batch(self, batch: Batch) -> Array:
        """Reject invalid worlds, on which a runtime's behaviour is unspecified."""
        if not has_valid_worlds(self._universe, batch):
            raise SetupError(
                f"Relation {self._relation.name!r} makes a world that the universe's `valid` or "
                "`repair` rejects. It must turn legal worlds into legal worlds."
            )
        return self._universe.reference.run(batch).states


def get_relations(universe: Universe) -> dict[str, Relation]:
    """Return the universe's relations, by gate."""
    return {RELATION_PREFIX + relation.name: relation for relation in universe.relations}
