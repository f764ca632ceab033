"""Turn something that is not a table into one: encode tic-tac-toe boards as features, and learn whether x has won.

python examples/game_boards.py [CSV]

The file has nine columns of x, o or b (blank), row by row, then the outcome. Without one, every game is played out.
"""

import sys

import numpy as np

import fivefold as ff

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def has_won(board, player):
    return any(all(board[square] == player for square in line) for line in LINES)


def final_boards():
    boards, finished = {"b" * 9}, set()
    for player in "xoxoxoxox":
        boards = {board[:i] + player + board[i + 1 :] for board in boards for i in range(9) if board[i] == "b"}
        finished |= {board for board in boards if has_won(board, player) or "b" not in board}
        boards -= finished
    return sorted(finished)


def by_square(board):
    """What is on each square: 1 for x, -1 for o, 0 for nothing."""
    return [{"x": 1, "o": -1, "b": 0}[mark] for mark in board]


def by_line(board):
    """The lead of x on each row, column and diagonal, sorted, since it does not matter which line wins."""
    squares = by_square(board)
    return sorted(sum(squares[square] for square in line) for line in LINES)


if len(sys.argv) > 1:
    rows = ff.read_table(sys.argv[1]).rows()
    boards, outcomes = [row[:9] for row in rows], np.array([row[9] for row in rows])
else:
    boards = final_boards()
    outcomes = np.array([has_won(board, "x") for board in boards])

known, new = np.split(np.random.default_rng(0).permutation(len(boards)), [len(boards) * 7 // 10])
print(f"{len(boards)} boards. Accuracy of one decision tree on the {len(new)} that it never saw:")
for encode in (by_square, by_line):
    features = np.array([encode(board) for board in boards])
    tree = ff.DecisionTreeClassifier(random_state=0).fit(features[known], outcomes[known])
    print(f"  {encode.__name__:<10} {tree.score(features[new], outcomes[new]):.1%}")
