"""Choose a play's moves: at random from a seed, or from a stored list.

Stored baselines name plays by seed, so a change to `RandomPlayer` needs a new generator version.
Only `Random.random` is used, since its other methods may change between Python versions.
"""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.games.playthrough import GameDriver, Playthrough
from magicka_runtime.world.plays import TURN, Move
from magicka_runtime.world.runes import Rune, Token
from magicka_runtime.world.schema import Schema

type TokenChooser = Callable[[int, list[Token]], Token | None]  # from an index and legal tokens


class Player(Protocol):
    def choose_move(self, playthrough: Playthrough) -> Move | None:
        """Return a legal move, or None to end the play."""


def iterate_moves(playthrough: Playthrough, player: Player, max_moves: int) -> Iterator[Move]:
    """Yield moves for the caller to apply, until the game ends or `player` returns None."""
    while len(playthrough.moves) < max_moves and not playthrough.is_terminal():
        if (move := player.choose_move(playthrough)) is None:
            return
        yield move


def play_moves(driver: GameDriver, seed: int, player: Player, max_moves: int) -> Playthrough:
    playthrough = driver.start(seed)
    for move in iterate_moves(playthrough, player, max_moves):
        playthrough.apply(move)
    return playthrough


class SpellBuilder:
    """Builds spells in which each token is legal in the state after the preceding tokens."""

    def __init__(self, fork: Callable[[], Playthrough] | None = None) -> None:
        self._fork = fork  # overrides `Playthrough.fork`
        self._scratch: Playthrough | None = None
        self._scratch_position = 0, 0  # the moves applied, and the tokens of the next move

    def build_spell(
        self, playthrough: Playthrough, executor: str, length: int, choose_token: TokenChooser
    ) -> tuple[Token, ...]:
        """Return up to `length` tokens. Stop at a fault, a terminal state or a choice of None."""
        spell: tuple[Token, ...] = ()
        legal_tokens = playthrough.get_legal_tokens()
        while legal_tokens and (token := choose_token(len(spell), legal_tokens)):
            spell += (token,)
            if len(spell) == length:
                break
            scratch, fault = self._cast_on_scratch(playthrough, Move(executor, spell))
            ended = fault is not None or scratch.is_terminal()
            legal_tokens = None if ended else scratch.get_legal_tokens()
        return spell

    def select_legal_prefix(self, playthrough: Playthrough, move: Move) -> tuple[Token, ...]:
        def choose_token(index: int, legal_tokens: list[Token]) -> Token | None:
            return move.spell[index] if move.spell[index] in legal_tokens else None

        assert move.executor is not None
        if playthrough.game.get_legal_tokens is None or not move.spell:
            return move.spell
        return self.build_spell(playthrough, move.executor, len(move.spell), choose_token)

    def _cast_on_scratch(
        self, playthrough: Playthrough, move: Move
    ) -> tuple[Playthrough, str | None]:
        fork = self._fork or playthrough.fork
        if not playthrough.driver.traits.is_token_wise:
            scratch = fork()
            return scratch, scratch.apply(move)
        # One scratch copy tracks the entire play, so that no prefix is cast twice.
        move_count, token_count = self._scratch_position
        if self._scratch is None:
            self._scratch = fork()
            move_count = len(playthrough.moves)
        fault = None
        for executor, spell in [*playthrough.moves[move_count:], move]:
            if executor is None or spell[token_count:]:
                fault = self._scratch.apply(Move(executor, spell[token_count:]))
            token_count = 0
        self._scratch_position = len(playthrough.moves), len(move.spell)
        return self._scratch, fault


class _TurnRates(NamedTuple):
    """The probability that the next move is a turn."""

    after_cast: float
    after_turn: float


_TURN_RATES = (
    _TurnRates(1, 0),
    _TurnRates(1, 0),
    _TurnRates(0.5, 0.5),
    _TurnRates(0.25, 0.1),
    _TurnRates(0.9, 0.6),
)
_EDGE_TURN_RATES = _TurnRates(0, 0), _TurnRates(1, 0), _TurnRates(1, 0.95)
_EDGE_RUNE_COUNT = 2


class RandomPlayer:
    """Half of all seeds use a subset of the runes, as in swarm testing (Groce et al., 2012).

    With `at_edges`, a play repeats a few runes, with extreme lengths, operands and turn rates.
    """

    def __init__(self, schema: Schema, seed: int, *, at_edges: bool = False) -> None:
        self._schema, self._at_edges = schema, at_edges
        self._random = random.Random(seed + (1 << 64)).random  # independent of the game's stream
        self._turn_rates = self._choose(_EDGE_TURN_RATES if at_edges else _TURN_RATES)
        self._runes = self._choose_runes()
        self._rune_names = frozenset(rune.name for rune in self._runes)
        self._spell_builder = SpellBuilder()

    def _choose[T](self, options: tuple[T, ...] | list[T]) -> T:
        return options[int(self._random() * len(options))]

    def _choose_runes(self) -> tuple[Rune, ...]:
        runes = self._schema.runes
        if self._at_edges:
            return tuple(self._choose(runes) for _ in range(_EDGE_RUNE_COUNT))
        if self._random() < 0.5:
            return runes
        return tuple(rune for rune in runes if self._random() < 0.5) or runes

    def choose_move(self, playthrough: Playthrough) -> Move | None:
        has_turns = playthrough.game.advance_turn is not None
        follows_cast = bool(playthrough.moves) and playthrough.moves[-1].executor is not None
        if has_turns and self._random() < self._turn_rates[not follows_cast]:
            return TURN
        executor = self._choose(self._schema.executors)
        if spell := self.draw_spell(playthrough, executor):
            return Move(executor, spell)
        return TURN if has_turns else None

    def draw_spell(self, playthrough: Playthrough, executor: str) -> tuple[Token, ...]:
        shortest, longest = self._schema.program_length
        if self._at_edges:
            length = self._choose((shortest, longest))
        else:
            length = shortest + int(self._random() * (longest - shortest + 1))
        if playthrough.game.get_legal_tokens is None:
            return self._draw_tokens(length)
        return self._spell_builder.build_spell(
            playthrough, executor, length, self._choose_legal_token
        )

    def _draw_tokens(self, count: int) -> tuple[Token, ...]:
        draw, runes, spell = self._random, self._runes, []
        for _ in range(count):
            index, fraction = divmod(draw() * len(runes), 1)
            rune = runes[int(index)]
            if self._at_edges:
                spell.append(
                    Token(rune.name, tuple(self._choose((0, n - 1)) for _, n in rune.operands))
                )
            elif tokens := rune.tokens:
                spell.append(tokens[int(fraction * len(tokens))])
            else:
                spell.append(Token(rune.name, tuple(int(draw() * n) for _, n in rune.operands)))
        return tuple(spell)

    def _choose_legal_token(self, index: int, legal_tokens: list[Token]) -> Token:
        if len(self._rune_names) < len(self._schema.runes):
            legal_tokens = [t for t in legal_tokens if t.rune in self._rune_names] or legal_tokens
        return require_declared_token(self._schema, self._choose(legal_tokens))


def require_declared_token(schema: Schema, token: Token) -> Token:
    if not schema.is_valid_token(token):
        raise SetupError(_describe_undeclared_token(schema, token))
    return token


def _describe_undeclared_token(schema: Schema, token: Token) -> str:
    start = f"Game(get_legal_tokens=...) returned {token!r:.200}, but Game(runes=...)"
    if token.rune not in schema.rune_names:
        return f"{start} has no such rune. {suggest_name(str(token.rune), schema.rune_names)}"
    rune = schema.runes[schema.rune_names.index(token.rune)]
    operands = "".join(f", {name}={size}" for name, size in rune.operands)
    return (
        f"{start} declares Rune({rune.name!r}{operands}). Declare each operand, with a size "
        "above its largest value; operands count from 0."
    )


class ScriptedPlayer:
    """Replays `moves` in order, skipping moves and tokens that are illegal in the current state."""

    def __init__(self, schema: Schema, moves: Iterable[Move]) -> None:
        self._schema, self._moves = schema, iter(moves)
        self._spell_builder = SpellBuilder()

    def choose_move(self, playthrough: Playthrough) -> Move | None:
        for executor, spell in self._moves:
            if executor is None and playthrough.game.advance_turn is not None:
                return TURN
            if executor in self._schema.executors:
                move = Move(executor, tuple(filter(self._schema.is_valid_token, spell)))
                if legal_spell := self._spell_builder.select_legal_prefix(playthrough, move):
                    return Move(executor, legal_spell)
        return None
