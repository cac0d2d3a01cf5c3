def mdape(values, prices):
    return (values["value"] / prices - 1).abs().median()


def coverage(values, prices):
    return prices.is_between(values["low"], values["high"]).mean()


def width(values):
    return (values["high"] / values["low"]).log()
