"""Telling row numbers and other numeric ids from whole numbers that measure something."""

import re

import numpy as np
from numpy.typing import NDArray

FEWEST_IDS = 10  # among fewer rows, any column may happen not to repeat
LEAST_DISTINCT = 0.9  # ids repeat a little where rows were entered twice

_ID_NAME = re.compile(
    r"(.* )?(id|uid|no|nr|#|key|idx|serial|seq|phone|mobile)|(row |level )?(index|number|num)( 0)?|unnamed \d+"
    r"|(user|customer|cust|client|member|order|invoice|account|record|case|patient|student|employee|serial|row|item"
    r"|product|sample|transaction|phone|id) ?(id|no|num|number|code)|index level \d+|row(names?)?|"
    r"|.*([编序学工账帐单卡证机水行]号|[编代号]码|次序|顺序|索引|[^a-z]id)"
)
_ENTITY_NAME = re.compile(
    r"(.* )?(customer|cust|client|user|patient|subject|student|member|account|employee|person|participant|household"
    r"|device|machine|session|speaker|player|driver)( ?(id|no|num|number|code|name|key))?|(.* )?(id|uid|uuid|email)"
    r"|.*(客户|用户|患者|病人|会员|学生|员工|设备|顾客)(名|姓名|名称|编号|号|id)?|姓名|.*([学工账帐卡证]号|编号|手机号|[^a-z]id)"
)
_TIME_NAME = re.compile(
    r"(.* )?(t|time|timestamp|date|year|yr|quarter|month|week|day|hour|minute|second|period|step|epoch|cycle|trend)s?"
    r"( .*)?|.*(年|月|日|周|天|期|季度|时间|小时|时刻).?"
)
_AMOUNT_NAME = re.compile(
    r"(.* )?(price|cost|paid|amount|salary|income|revenue|sale|total|cumulative|age|size|area|weight|height|length"
    r"|depth|distance|mileage|dose|temperature|temp|speed|score|rank|ranking)s?( .*)?"
    r"|.*(价|金额|收入|工资|累计|年龄|面积|温度|距离|排名|名次).*"
)
# Years, 202401, 20240131, and seconds and milliseconds since 1970.
_CALENDARS = ((1500, 2200), (190001, 210012), (19000101, 21001231), (6e8, 2.2e9), (6e11, 2.2e12))


def _words_of(name: str) -> str:
    return re.sub(r"(?:[^\w#]|_)+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()


def named_as_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_words_of(name)))


def named_as_entity(name: str) -> bool:
    return bool(_ENTITY_NAME.fullmatch(_words_of(name)))


def named_as_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(_words_of(name)))


def numbers_are_ids(name: str, numbers: NDArray[np.float64]) -> bool:
    """Whether finite numbers hardly repeat, and either the name or the way that they fill their range says why."""
    if len(numbers) < FEWEST_IDS or numbers[0] % 1 or numbers[-1] % 1:
        return False
    head = numbers[:1000]
    if (np.floor(head) != head).any() or len(np.unique(head)) < 0.4 * len(head):
        return False
    values = np.unique(numbers)
    repeats, span = len(numbers) - len(values), float(values[-1]) - float(values[0]) + 1
    if len(values) < LEAST_DISTINCT * len(numbers) or (np.floor(values) != values).any():
        return False
    if named_as_time(name) and not _words_of(name).endswith(("id", "号")):
        return False
    if named_as_id(name):
        return True
    if name == "x" or _AMOUNT_NAME.fullmatch(_words_of(name)):  # `X` is what R calls its row numbers
        return False
    if values[0] < 0 or span > 2**53 or any(low <= values[0] and values[-1] <= high for low, high in _CALENDARS):
        return False
    if span == len(values):
        return True
    # The birthday problem: n measurements among `span` values repeat at least this often on average, whatever their
    # distribution. Row numbers that survive a filter do not. No repeat where 9 are due has a chance of 1 in 8,000.
    due = len(numbers) + span * np.expm1(len(numbers) * np.log1p(-1 / span))
    if due < 9 + 4 * repeats:
        return False
    # A grid with a wider step, or a running total that gathers pace, does not repeat either.
    unevenness = np.abs((values - values[0]) / span - np.linspace(0, 1, len(values))).max()
    return bool(np.diff(values).min() == 1 and unevenness < 0.2)
