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
