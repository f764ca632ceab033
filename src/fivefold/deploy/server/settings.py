"""What `serve` was asked, and its limits. Each worker process gets the settings through its environment."""

import json
import os
from dataclasses import asdict, dataclass

MOST_BODY_BYTES = 64 * 2**20
MOST_ROWS = 100_000
MOST_CELLS = 10_000_000  # rows times the model's columns and outputs
MOST_LARGE_REQUESTS = 16  # at once in a worker; it works on one, and the rest wait
LARGEST_UNCOUNTED_BODY = 2**20  # a larger one is a large request
LARGEST_SMALL_BODY, MOST_SMALL_ROWS = 2**14, 32
DRAIN_SECONDS = 30

_VARIABLE = "_FIVEFOLD_SERVER_SETTINGS"


@dataclass(frozen=True)
class Settings:
    models: list[str]  # none stands for every name in the store
    store: str
    workers: int
    log_bytes: float  # 0 turns the log off

    def export(self) -> None:
        os.environ[_VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def inherited(cls) -> "Settings":
        return cls(**json.loads(os.environ[_VARIABLE]))


def token() -> str:
    return os.environ.get("FIVEFOLD_TOKEN", "").strip()
