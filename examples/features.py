"""A table with free text in Chinese, dates and missing values, encoded for a linear model."""

import numpy as np
from sklearn.pipeline import make_pipeline

import fivefold as ff

random, n = np.random.default_rng(0), 600
openings = ["物流很快", "包装一般", "客服回复及时", "第二次购买了", "给家里人买的", "等了一个星期", "活动时下的单"]
verdicts = ["质量很好，非常满意", "比想象的好用", "质量不好，很不满意", "用了两天就坏了"]
verdict = random.integers(4, size=n)
orders = {
    "评价": ["，".join([*random.choice(openings, 3, replace=False), verdicts[one]]) for one in verdict],
    "下单": np.datetime64("2024-01-01") + random.integers(700, size=n),
    "金额": np.where(random.random(n) < 0.1, np.nan, random.lognormal(4, 1, n).round(2)),
}
returned = np.where(random.random(n) < np.where(verdict >= 2, 0.8, 0.05), "退货", "保留")

model = make_pipeline(ff.TableEncoder(), ff.LogisticRegression(C=0.1)).fit(orders, returned)
print(model[0].kinds_)
for review in ("总体很满意，好用", "不满意，已经坏了"):
    new = {"评价": review, "下单": "2025-12-01", "金额": 59}
    print(f"{review}: {model.predict_proba(new)[0, 1]:.0%} likely to be returned")
