import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

import lotwise


def test_it_predicts_what_fit_and_value_do(small):
    features = small.drop("price")
    regressor = lotwise.LotwiseRegressor(seed=4).fit(features, small["price"])
    np.testing.assert_array_equal(
        regressor.predict(features), lotwise.fit(small, seed=4).value(small)["value"]
    )


def test_it_cross_validates_on_frames_and_arrays(market):
    frame = pd.DataFrame(market.train[:400].to_dict(as_series=False))
    prices, folds = frame.pop("price"), KFold(2, shuffle=True, random_state=0)
    on_frame = lotwise.LotwiseRegressor(effort="fast")
    on_array = lotwise.LotwiseRegressor(effort="fast", lat="x0", lon="x1", area="x2")
    assert cross_val_score(on_frame, frame, prices, cv=folds).min() > 0.6
    assert (
        cross_val_score(on_array, frame[["lat", "lon", "floor_area"]].to_numpy(), prices, cv=folds).min()
        > 0.5
    )
