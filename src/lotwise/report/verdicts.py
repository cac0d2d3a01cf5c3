"""The evidence in plain words, for the first screen of a report."""

from typing import Any, NamedTuple

from lotwise.backtest.evidence import Evidence
from lotwise.ratio.study import DECILE, OVERALL, Study

MEASURES = {
    "median": ("Median ratio", 3),
    "mean": ("Mean ratio", 3),
    "weighted_mean": ("Weighted mean ratio", 3),
    "cod": ("COD", 1),
    "cov": ("COV", 1),
    "prd": ("PRD", 3),
    "prb": ("PRB", 3),
    "mki": ("MKI", 3),
    "vei": ("VEI", 1),
    "relative_median": ("Median against overall", 3),
}
"""Each one's name, and its decimals."""
WORDS = {"inside": "Meets", "inconclusive": "Unclear", "outside": "Fails", "noted": "Note"}


class Verdict(NamedTuple):
    state: str
    question: str
    answer: str


def shown(row: dict[str, Any], name: str = "estimate") -> str:
    return "" if row[name] is None else f"{row[name]:.{MEASURES[row['measure']][1]}f}"


def of_study(study: Study) -> list[Verdict]:
    overall = study.overall()

    def against(measure: str) -> str:
        row = overall[measure]
        return (
            f"{MEASURES[measure][0]} {shown(row)}; the standard asks for {row['least']:g} to {row['most']:g}."
        )

    level, cod = overall["median"], overall["cod"]
    gap = f"{100 * abs(level['estimate'] - 1):.1f}% {'above' if level['estimate'] > 1 else 'below'}"
    found = [
        Verdict(
            level["verdict"],
            "Are values at market level?",
            f"The typical value is {gap} its price. {against('median')}",
        ),
        Verdict(
            cod["verdict"],
            "Are they uniform?",
            f"Ratios stray {cod['estimate']:.1f}% from the median on average. {against('cod')}",
        ),
    ]
    if equity := next((name for name in ("vei", "prb") if overall[name]["verdict"]), None):
        side = "Cheap" if overall[equity]["estimate"] < 0 else "Dear"
        answer = (
            "Yes, within the standard."
            if overall[equity]["verdict"] == "inside"
            else f"{side} homes are valued higher for their price."
        )
        others = [
            name.upper()
            for name in ("prd", "prb", "mki")
            if name != equity and overall[name]["verdict"] == "outside"
        ]
        also = (
            f" Of the other measures of this, the {' and '.join(others)} fail{'s' * (len(others) == 1)}."
            * bool(others)
        )
        found.append(
            Verdict(
                overall[equity]["verdict"],
                "Are cheap and dear homes treated alike?",
                f"{answer} {against(equity)}{also}",
            )
        )
    strata = (
        study.statistics.filter(trimmed=False, measure="relative_median").remove(by=DECILE).remove(by=OVERALL)
    )
    if strata.height:
        failing = [f"{row['stratum']} ({row['by']})" for row in strata.filter(verdict="outside").to_dicts()]
        answer = (
            "Clearly over 5% from the overall level: "
            f"{', '.join(failing[:5])}{f' and {len(failing) - 5} more' * (len(failing) > 5)}."
        )
        calm = f"None of the {strata.height} strata is clearly over 5% from the overall level."
        found.append(
            Verdict(
                "outside" if failing else "inside",
                "Are all strata at one level?",
                answer if failing else calm,
            )
        )
    return found


def of_chasing(study: Study) -> list[Verdict]:
    flagged = [sign.screen for sign in study.screens if sign.flagged]
    answer = (
        f"Look into these screens: {', '.join(flagged)}."
        if flagged
        else f"None of {len(study.screens)} screens finds a sign of it."
    )
    return [
        Verdict("inconclusive" if flagged else "inside", "Are values free of sales chasing?", answer)
    ] * bool(study.screens)


def of_backtest(evidence: Evidence, level: float) -> list[Verdict]:
    """Ranges meet their level within two points, and fail only past what chance adds to that."""
    overall = evidence.overall
    short, chance = 100 * level - overall["coverage"], 196 * (level * (1 - level) / overall["sales"]) ** 0.5
    accuracy = (
        f"Half were within {overall['mdape']:.1f}% of the price, and {overall['over_20']:.1f}% were over "
        "20% too high, "
        f"on {overall['sales']:,} sales that the model had not seen."
    )
    ranges = f"{overall['coverage']:.1f}% of those prices were inside their {100 * level:g}% range."
    state = "inside" if short <= 2 else "inconclusive" if short <= 2 + chance else "outside"
    return [
        Verdict("noted", "How close are the values?", accuracy),
        Verdict(state, "Do the ranges hold?", ranges),
        *of_study(evidence.study),
    ]
