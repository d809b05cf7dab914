"""Writes three months of made-up deliveries. From February on, distances are in kilometres."""

import numpy as np
import pandas as pd

ROWS = 600

rng = np.random.default_rng(0)
for month, unit in {"january": 1, "february": 1.609, "march": 1.609}.items():
    miles, items = rng.lognormal(1, 0.4, ROWS), rng.integers(1, 8, ROWS)
    vehicle = rng.choice(["bike", "van"], ROWS)
    minutes = 8 + miles * np.where(vehicle == "bike", 4.5, 3) + items
    minutes *= rng.lognormal(0, 0.1, ROWS)
    table = {"distance": unit * miles, "items": items, "vehicle": vehicle, "minutes": minutes}
    pd.DataFrame(table).round(1).to_csv(f"{month}.csv", index=False)
