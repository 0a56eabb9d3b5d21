"""Three players of one position: random, greedy, and a planner that climbs from both."""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from operator import itemgetter
from random import Random
from statistics import fmean

from magicka_runtime import Move, Schema, Token
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.balance.positions import Position

_RANDOM_SPELLS = 16
_GREEDY_TOKENS = 24  # tried at each step
_PARENTS = 4
_CHILDREN = 12  # in each generation


class Planner:
    """Keeps the gain of every move that it has tried: its score, less that of casting nothing."""

    def __init__(self, schema: Schema, position: Position, random: Random) -> None:
        self._schema, self.position, self._random = schema, position, random
        self._min_length = schema.program_length[0] if schema.is_inferred else 1
        idle = Move(schema.executors[0])
        self._idle_score = position.score_moves([idle], FUTURE_TURNS)[0][0]
        self._gains: dict[Move, float] = {idle: 0}  # of legal moves
        self._tried: dict[Move, float] = {idle: 0}

    def compute_gains(self, moves: Sequence[Move]) -> list[float]:
        if untried := [move for move in dict.fromkeys(moves) if move not in self._tried]:
            results = self.position.score_moves(untried, FUTURE_TURNS)
            for move, (score, legal_move) in zip(untried, results, strict=True):
                self._tried[move] = self._gains[legal_move] = score - self._idle_score
        return [self._tried[move] for move in moves]

    def list_best(self, count: int, banned: str = "") -> list[tuple[Move, float]]:
        """Return the moves with the highest gains. Of two that are equal, the shorter is first."""
        items = self._gains.items()
        allowed = (item for item in items if all(token.rune != banned for token in item[0].spell))
        return sorted(allowed, key=lambda item: (-item[1], len(item[0].spell)))[:count]

    def play_randomly(self) -> float:
        """Return the mean gain of random spells."""
        return fmean(self.compute_gains([self._draw_move() for _ in range(_RANDOM_SPELLS)]))

    def play_greedily(self) -> tuple[Move, float]:
        """Append the token that scores best at once, with no regard to later tokens or turns."""
        moves, best_score = [Move(executor) for executor in self._schema.executors], -float("inf")
        while len(moves[0].spell) < self._schema.program_length[1]:
            if not (candidates := [longer for move in moves for longer in self._extend_move(move)]):
                break
            score, best = max(self.position.score_moves(candidates, 0), key=itemgetter(0))
            if not best.spell and self._min_length > 1:  # the game cannot cast a partial spell
                repeated = [Move(who, spell * self._min_length) for who, spell in candidates]
                score, best = max(self.position.score_moves(repeated, 0), key=itemgetter(0))
            if len(best.spell) <= len(moves[0].spell) or (
                score <= best_score and len(best.spell) > self._min_length
            ):
                break
            moves, best_score = [best], score
        return moves[0], self.compute_gains(moves[:1])[0]

    def improve(self, generation_count: int, banned: str = "") -> None:
        """Edit the best spells that lack the rune `banned`."""
        executor, best_spell = self.list_best(1)[0][0]
        rest = tuple(token for token in best_spell if token.rune != banned)
        if len(rest) >= self._min_length:
            self.compute_gains([Move(executor, rest)])
        for _ in range(generation_count):
            parents = [move for move, _ in self.list_best(_PARENTS, banned)]
            if banned:  # the best spell, with other runes instead of that one
                parents += [move for move, _ in self.list_best(1)] * 2
            children = (self._edit_move(self._random.choice(parents)) for _ in range(_CHILDREN))
            self.compute_gains([self._replace_rune(move, banned) for move in children])

    def repeat_rune(self, rune: str) -> float:
        """Return the best gain of spells that only repeat the best move's tokens of `rune`."""
        executor, spell = self.list_best(1)[0][0]
        tokens = [token for token in spell if token.rune == rune]
        longest = self._schema.program_length[1]
        lengths = {self._min_length, max(longest // 2, self._min_length), longest}
        spells = (tuple(islice(cycle(tokens), length)) for length in sorted(lengths))
        return max(self.compute_gains([Move(executor, spell) for spell in spells]))

    def _extend_move(self, move: Move) -> Iterable[Move]:
        tokens = self.position.list_legal_tokens(move)
        if tokens is None:
            tokens = [self._draw_token(rune.name) for rune in self._schema.runes]
        tokens = self._random.sample(tokens, min(len(tokens), _GREEDY_TOKENS))
        return (Move(move.executor, (*move.spell, token)) for token in tokens)

    def _draw_token(self, name: str = "") -> Token:
        if legal := self.position.list_legal_tokens(Move(self._schema.executors[0])):
            return self._random.choice([token for token in legal if token.rune == name] or legal)
        return self._draw_declared_token(name)

    def _draw_declared_token(self, name: str = "") -> Token:
        schema, random = self._schema, self._random
        rune = schema.runes[schema.rune_names.index(name)] if name else random.choice(schema.runes)
        return Token(rune.name, tuple(random.randrange(size) for _, size in rune.operands))

    def _draw_move(self) -> Move:
        spell = (
            self._draw_token() for _ in range(self._random.randint(*self._schema.program_length))
        )
        return Move(self._random.choice(self._schema.executors), tuple(spell))

    def _edit_move(self, move: Move) -> Move:
        random, (executor, spell) = self._random, move
        tokens = list(spell)
        for _ in range(random.choice((1, 1, 2, 3))):
            index = random.randrange(len(tokens) + 1)
            match random.randrange(8) if index < len(tokens) else 0:
                case 0 | 1:
                    tokens.insert(index, self._draw_token())
                case 2:
                    tokens[index] = self._draw_token()
                case 3:
                    tokens[index] = self._draw_token(tokens[index].rune)
                case 4:
                    tokens.insert(random.randrange(len(tokens)), tokens[index])
                case 5:
                    del tokens[index]
                case 6 if self._schema.is_inferred:  # a rune may make another one legal
                    tokens[index : index + 2] = self._draw_token(), self._draw_declared_token()
                case _:
                    executor = random.choice(self._schema.executors)
        tokens += (self._draw_token() for _ in range(self._min_length - len(tokens)))
        return Move(executor, tuple(tokens[: self._schema.program_length[1]]))

    def _replace_rune(self, move: Move, banned: str) -> Move:
        tokens = (self._draw_token() if token.rune == banned else token for token in move.spell)
        return Move(move.executor, tuple(tokens))
