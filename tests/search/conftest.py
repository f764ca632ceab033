import numpy as np
import polars as pl
import pytest


@pytest.fixture
def customers():
    """300 rows in which `spend` and `churn` follow from `age` and `plan`."""
    random = np.random.default_rng(0)
    age, plan = random.integers(18, 80, 300), random.choice(["basic", "plus", "家庭"], 300)
    spend = age + 30 * (plan == "plus") + random.normal(scale=5, size=300)
    return pl.DataFrame({"age": age, "plan": plan, "spend": spend, "churn": np.where(spend > 70, "left", "stayed")})
