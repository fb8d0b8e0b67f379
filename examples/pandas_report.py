"""A script with no annotations, and one slow line. Run it with `pyittbind run --auto`."""

import numpy as np
import pandas as pd


def load_orders(count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    shops, prices = random.integers(500, size=count), random.uniform(1, 50, count)
    return pd.DataFrame({"shop": shops, "price": prices, "items": random.integers(1, 9, count)})


def revenue_by_shop(orders: pd.DataFrame) -> pd.Series:
    revenues = []
    for _, order in orders.iterrows():
        revenues.append(order["price"] * order["items"])
    return orders.assign(revenue=revenues).groupby("shop")["revenue"].sum()


print(revenue_by_shop(load_orders(60_000)).nlargest(3))
