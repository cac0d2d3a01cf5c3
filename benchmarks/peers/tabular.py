"""One rival on one split: tabular.py NAME TRAIN TEST ROLES_JSON OUT. It needs no lotwise.

Each learns the log price from every attribute, the coordinates and the date, with categories as such.
"""

import json
import os
import sys
import tempfile

import numpy as np
import pandas as pd

AUTOGLUON_SECONDS = 240
CORES = len(os.sched_getaffinity(0))


def lightgbm(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Stopped early on a tenth of the rows, then refitted on all."""
    import lightgbm as lgb

    params = {
        "learning_rate": 0.03,
        "num_leaves": 63,
        "feature_fraction": 0.7,
        "min_data_in_leaf": 10,
        "verbose": -1,
    }
    held = np.arange(len(y)) % 10 == 0
    stopping = {
        "valid_sets": [lgb.Dataset(x[held], y[held])],
        "callbacks": [lgb.early_stopping(100, verbose=False)],
    }
    rounds = lgb.train(params, lgb.Dataset(x[~held], y[~held]), 10_000, **stopping).best_iteration
    return lgb.train(params, lgb.Dataset(x, y), int(1.1 * rounds)).predict(new)


def catboost(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Its defaults, which set the rate from the data, with twice the trees."""
    from catboost import CatBoostRegressor

    categories = list(x.select_dtypes("category"))
    model = CatBoostRegressor(
        2000, cat_features=categories, thread_count=CORES, verbose=False, allow_writing_files=False
    )
    return model.fit(x, y).predict(new)


def gpboost(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Trees and a Vecchia process. Its covariance is fitted once, on a first booster's residuals."""
    import gpboost as gpb

    def km(rows: pd.DataFrame) -> np.ndarray:
        return (
            111.2
            * rows[[roles["lon"], roles["lat"]]].to_numpy()
            * [np.cos(np.radians(x[roles["lat"]].median())), 1]
        )

    def codes(rows: pd.DataFrame) -> np.ndarray:
        return rows.apply(lambda column: column.cat.codes if column.dtype == "category" else column).to_numpy(
            float
        )

    plain = x.drop(columns=[roles["lat"], roles["lon"]])
    params = {"learning_rate": 0.08, "num_leaves": 31, "min_data_in_leaf": 20, "verbose": -1}
    first = gpb.train(params | {"objective": "regression"}, gpb.Dataset(codes(plain), y), num_boost_round=60)
    process = gpb.GPModel(gp_coords=km(x), cov_function="exponential", gp_approx="vecchia", num_neighbors=20)
    process.fit(y - first.predict(codes(plain)))
    # Its gradients are over the noise's variance, so the rate is scaled to match.
    params["learning_rate"] *= float(np.ravel(process.get_cov_pars())[0])
    model = gpb.train(
        params, gpb.Dataset(codes(x), y), gp_model=process, train_gp_model_cov_pars=False, num_boost_round=200
    )
    return model.predict(codes(new), gp_coords_pred=km(new), pred_latent=False)["response_mean"]


def autogluon(x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, roles: dict[str, str]) -> np.ndarray:
    """Its default preset, medium_quality."""
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("log price", "regression", path=folder, verbosity=0)
        predictor.fit(x.assign(**{"log price": y}), time_limit=AUTOGLUON_SECONDS, num_cpus=CORES)
        return predictor.predict(new).to_numpy()


def main() -> None:
    name, train, test, roles, out = sys.argv[1:]
    roles, train, test = json.loads(roles), pd.read_parquet(train), pd.read_parquet(test)
    y = np.log(train.pop(roles["price"]).to_numpy(float))
    both = pd.concat([train, test], ignore_index=True).drop(columns=roles.get("id", []))
    if "date" in roles:
        both[roles["date"]] = (pd.to_datetime(both[roles["date"]]) - pd.Timestamp(0)).dt.days
    for column in {*roles.get("categories", []), *both.select_dtypes(exclude=["number", "bool"])}:
        both[column] = both[column].astype(str).fillna("blank").astype("category")
    both.columns = [
        column if column in (roles["lat"], roles["lon"]) else f"x{at}" for at, column in enumerate(both)
    ]
    learner = {each.__name__: each for each in (lightgbm, catboost, gpboost, autogluon)}[name]
    np.save(out, np.exp(learner(both[: len(y)], y, both[len(y) :], roles)))


if __name__ == "__main__":
    main()
