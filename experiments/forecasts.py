"""Make real forecasts of logically related events coherent.

The forecasts are language models', from Paleka and others, "Consistency Checks for Language Model Forecasters" (2025).
"""

import polars as pl
from common import data, main, markdown

import sfvjax
from sfvjax.constraints import Logic

FORMULAS = ["not_P == not P", "para_P == P", "P_and_Q == P and Q", "P_or_Q == P or Q", "Q_and_not_P == Q and not P"]


def brier():
    folder = data("tables/forecast_logic_markets")
    claims, gold = pl.read_csv(folder / "claims.csv").filter(value="yes"), pl.read_csv(folder / "gold.csv")
    outcomes = gold.select("entity", "slot", happened=pl.col("value") == "yes")

    def score(**options):
        judged = sfvjax.aggregate(claims, **{"preset": "paper", **options}).values.join(outcomes, on=["entity", "slot"])
        return f"{((judged['probability'] - judged['happened']) ** 2).mean():.4f}"

    coherent = [score(constraints=[Logic(FORMULAS)], loss=loss) for loss in ("quadratic", "log")]
    header = ("The mean of the forecasts", "With `Logic`", "The same under the log loss")
    markdown(header, [(score(constraints=[]), *coherent)])


if __name__ == "__main__":
    main(brier)
