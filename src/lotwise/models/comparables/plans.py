"""How much work each effort buys."""

from dataclasses import dataclass, replace

from lotwise.models.base import Training
from lotwise.numerics.boosting import Growth

REHEARSAL_SAMPLE = 8000
MOST_DRAWS = 40_000


@dataclass(frozen=True)
class Grove:
    """A booster's settings, whatever the size of the market."""

    rate: float
    leaves: int
    least_rows: int
    drawn: float
    columns: float
    bound: float
    """In typical errors."""
    depth: int = 6
    length: float = 60
    """The rate times the most rounds."""

    def growth(self, rows: int, typical: float) -> Growth:
        rounds, draws = int(self.length / self.rate), min(int(self.drawn * rows), MOST_DRAWS)
        return Growth(
            rounds,
            self.rate,
            self.leaves,
            self.depth,
            self.least_rows,
            draws,
            self.columns,
            self.bound * typical,
            int(3 / self.rate),
        )

    def hastened(self, factor: float) -> "Grove":
        return replace(self, rate=min(factor * self.rate, 0.4))


@dataclass(frozen=True)
class Plan:
    candidates: int
    neighbours: int
    steps: int
    """Of learning the kernel."""
    sample: int
    """The most sales that the market model and the kernel learn from."""
    tree_rows: int
    """And that the trees learn from."""
    boosters: int
    correction: Grove
    rival: Grove | None

    def hastened(self, factor: float) -> "Plan":
        return replace(
            self,
            correction=self.correction.hastened(factor),
            rival=self.rival and self.rival.hastened(factor),
        )


DOUBT = Grove(0.2, 15, 30, 0.3, 0.5, 3.0, depth=5, length=20)
PLANS = {
    "fast": Plan(32, 14, 32, 8000, 30_000, 2, Grove(0.3, 24, 20, 0.35, 1.0, 1.25), None),
    "standard": Plan(
        160,
        42,
        128,
        30_000,
        300_000,
        4,
        Grove(0.1, 64, 30, 0.6, 1.0, 1.25),
        Grove(0.15, 48, 8, 0.4, 0.5, 1.5),
    ),
    "best": Plan(
        256,
        64,
        200,
        100_000,
        1_000_000,
        6,
        Grove(0.03, 80, 30, 0.7, 1.0, 1.25, depth=7),
        Grove(0.05, 48, 6, 0.5, 0.4, 2.5),
    ),
}


def plan_for(training: Training, neighbours: int | None) -> Plan:
    plan = PLANS[training.effort]
    if neighbours:
        plan = replace(plan, neighbours=neighbours, candidates=4 * neighbours)
    if training.is_rehearsal:
        sample = min(plan.sample, REHEARSAL_SAMPLE)
        return replace(
            plan.hastened(2),
            steps=max(24, 3 * plan.steps // 8),
            boosters=2,
            sample=sample,
            tree_rows=2 * sample,
        )
    # With more sales, larger steps reach the same error in fewer rounds.
    return plan.hastened(min(2.0, max(1.0, len(training.homes) / plan.sample) ** 0.5))
