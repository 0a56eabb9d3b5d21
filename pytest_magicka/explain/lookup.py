"""Find the case that a user names."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from magicka_runtime import Game, GeneratedCase, SetupError, Universe
from magicka_runtime.games.game import get_universe
from magicka_runtime.world.cases import CaseSeeds
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.model import (
    RELATION_PREFIX,
    AnyStoredCase,
    Failure,
    StoredCase,
    StoredPlay,
)
from pytest_magicka.gates.model import Report
from pytest_magicka.project.corpus_status import check_corpus_kind
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.entries import Hashes, PromotedExample
from pytest_magicka.replay.plays import is_play
from pytest_magicka.reports import DEFAULT_REPORT_DIRECTORY


@dataclass(frozen=True)
class CaseTarget:
    id: str
    case: GeneratedCase
    origin: str = "from its seeds"
    failure: Failure | None = None  # the stored failure, if the case was promoted
    hashes: Hashes | None = None  # the stored hashes


@dataclass(frozen=True)
class PlayTarget:
    id: str
    play: StoredPlay | None  # None if `id` holds its seeds
    origin: str = "from its seeds"
    failure: Failure | None = None
    hashes: Hashes | None = None


@dataclass(frozen=True)
class ExampleTarget:
    id: str
    entry: PromotedExample


type Target = CaseTarget | PlayTarget | ExampleTarget
type _Loader = Callable[[], Target]


def find_target(name: str, project: Project, universe: Universe | Game | None) -> Target:
    """`name` is four seeds joined by dashes, or a prefix of an id that a run printed.

    Without `universe`, only the examples of users' tests can be found.
    """
    name = name.strip().rstrip(".").lower()  # it may be copied from the end of a sentence
    directories = dict.fromkeys([project.writable_corpus_directory, project.corpus_directory])
    corpora = [Corpus.load(path, baseline=path == project.corpus_directory) for path in directories]
    if "-" in name and universe:
        return _find_by_seeds(CaseSeeds.parse(name), corpora[-1], universe)
    loaders = _index_best_cases(project, universe) if universe else {}
    for corpus in corpora:
        loaders |= _index_corpus(corpus, universe)
    matches = sorted(id for id in loaders if name and id.startswith(name))
    if not matches:
        project.require_universe()
        raise SetupError(_describe_missing_case(name, corpora))
    if len(matches) > 1:
        listed_ids = ", ".join(matches[:8])
        raise SetupError(
            f"{len(matches):,} cases start with {name!r}: {listed_ids}. Give more digits."
        )
    return loaders[matches[0]]()


def _find_by_seeds(seeds: CaseSeeds, corpus: Corpus, universe: Universe | Game) -> Target:
    hashes = corpus.expected_hashes.get(str(seeds))
    origin = "from the baseline" if hashes else "from its seeds"
    if isinstance(universe, Game) and is_play(seeds):
        return PlayTarget(str(seeds), None, origin, hashes=hashes)
    case = Generator(get_universe(universe)).rebuild(np.array([seeds], np.int64))[0]
    return CaseTarget(str(seeds), case, origin, hashes=hashes)


def _index_corpus(corpus: Corpus, universe: Universe | Game | None) -> dict[str, _Loader]:
    def load_promoted(id: str, universe: Universe | Game) -> Target:
        check_corpus_kind(corpus, is_game=isinstance(universe, Game))
        failure = corpus.promoted[id].failure
        origin, hashes = f"a promoted {failure.kind}", corpus.expected_hashes[id]
        return replace(_load_case(failure.case, origin, universe), failure=failure, hashes=hashes)

    loaders: dict[str, _Loader] = {}
    for id, entry in corpus.examples.items():
        if universe and entry.owner.startswith(RELATION_PREFIX):
            case, origin = StoredCase.model_validate(entry.example), f"promoted by {entry.owner}"
            loaders[id] = loaders[case.id] = partial(_load_case, case, origin, universe)
        else:
            loaders[id] = partial(ExampleTarget, id, entry)
    if universe:
        loaders |= {id: partial(load_promoted, id, universe) for id in corpus.promoted}
    return loaders


def _index_best_cases(project: Project, universe: Universe | Game) -> dict[str, _Loader]:
    """The best play of an objective or an invariant that passed is only in the last report."""
    loaders: dict[str, _Loader] = {}
    path = project.root / DEFAULT_REPORT_DIRECTORY / f"{Report.EQUIVALENCE.file_stem}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        for gate in json.loads(path.read_bytes())["gates"]:
            if data := gate["details"].get("best_case"):
                case = (StoredPlay if "moves" in data else StoredCase).model_validate(data)
                loaders[case.id] = partial(_load_case, case, f"the best of {gate['id']}", universe)
    return loaders


def _load_case(
    case: AnyStoredCase, origin: str, universe: Universe | Game
) -> CaseTarget | PlayTarget:
    if isinstance(case, StoredPlay):
        return PlayTarget(case.id, case, origin)
    return CaseTarget(case.id, case.build(universe.schema), origin)


def _describe_missing_case(prefix: str, corpora: Sequence[Corpus]) -> str:
    directories = " or ".join(str(corpus.directory) for corpus in corpora)
    problems = [problem for corpus in corpora for problem in corpus.problems]
    message = (
        f"No promoted case in {directories} has an id that starts with {prefix!r}. Give the id "
        "that a failure printed, or its four seeds joined by dashes."
    )
    return "\n".join([message, *problems])
