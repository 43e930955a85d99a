"""A table that is hard to lay out."""

import numpy as np
import pandas as pd


def long_names():
    """Names of 40 characters, values in the millions, and 30 regions; R27 has an outlier."""
    random, n = np.random.default_rng(0), 900
    X = pd.DataFrame(
        {
            "amount_of_previous_payment_in_september1": random.gamma(2, 9e5, n),
            "amount_of_previous_payment_in_august_usd": random.gamma(2, 900, n),
            "age_of_the_policy_holder_at_last_renewal": random.integers(18, 90, n),
            "region_in_which_the_vehicle_is_kept_most": [f"R{at % 30:02}" for at in range(n)],
        }
    )
    y = pd.Series(random.poisson(np.exp(2 - X.iloc[:, 2] / 90)), name="claims")
    y[27] = 60
    return X, y
