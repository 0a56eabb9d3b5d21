"""Chess, played by python-chess, as a game whose one rune moves a piece."""

import chess

from magicka_runtime import Game, Invariant, Rune, Token


def get_legal_tokens(board):
    moves = board.legal_moves
    return [Token("move", (m.from_square, m.to_square, m.promotion or 0)) for m in moves]


def push_move(board, spell, executor, rng):
    source, target, promotion = spell[0].operands
    board.push(chess.Move(source, target, promotion or None))


universe = Game(
    create_state=lambda rng: chess.Board(),
    cast_spell=push_move,
    runes=[Rune("move", source=64, target=64, promotion=6)],
    program_length=(1, 1),
    get_legal_tokens=get_legal_tokens,
    is_terminal=chess.Board.is_game_over,
    get_snapshot=chess.Board.fen,
    invariants=[Invariant("both kings stay", lambda before, after: after.kings.bit_count() == 2)],
)
