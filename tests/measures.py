import math

import lotwise
from lotwise.core.settings import FitSettings, checked
from lotwise.data.reading.sources import read_table
from lotwise.intake.sales import examine


def mdape(values, prices):
    return (values["value"] / prices - 1).abs().median()


def coverage(values, prices):
    return prices.is_between(values["low"], values["high"]).mean()


def width(values):
    return (values["high"] / values["low"]).log()


def typed(source, **settings):
    """The sales as a model would get them."""
    return examine(read_table(source, settings.get("encoding")), checked(FitSettings, settings))


def messages(found, level):
    return "\n".join(problem.message for problem in found.problems if problem.level == level)


def set_aside(found):
    return dict(found.excluded["row", "reason"].rows())


def own_price_share(sales, fitted, **settings):
    """How much of a rise in some properties' prices shows in their own values. A fortieth would by right."""
    chosen = sales["id"].str.slice(1).cast(int) % 40 == 1
    raised = lotwise.fit(sales.with_columns(sales["price"] * (1 + 0.5 * chosen)), **settings)
    before, after = (model.value(sales.filter(chosen))["value"] for model in (fitted, raised))
    return (after / before).log().mean() / math.log(1.5)
