"""How much work each effort buys."""

from dataclasses import dataclass, replace

from lotwise.models.base import Training

REHEARSAL_SAMPLE = 8000


@dataclass(frozen=True)
class Plan:
    candidates: int
    neighbours: int
    steps: int
    """Of learning the kernel."""
    boosters: int
    rate: float
    sample: int
    """The most sales that the market model and the kernel learn from."""


PLANS = {
    "fast": Plan(candidates=64, neighbours=20, steps=64, boosters=2, rate=0.25, sample=15_000),
    "standard": Plan(candidates=112, neighbours=30, steps=128, boosters=4, rate=0.12, sample=30_000),
    "best": Plan(candidates=256, neighbours=64, steps=400, boosters=6, rate=0.05, sample=100_000),
}


def plan_for(training: Training, neighbours: int | None) -> Plan:
    plan = PLANS[training.effort]
    if neighbours:
        plan = replace(plan, neighbours=neighbours, candidates=4 * neighbours)
    if training.is_rehearsal:
        return replace(
            plan, steps=3 * plan.steps // 8, boosters=2, rate=2 * plan.rate, sample=REHEARSAL_SAMPLE
        )
    # With more sales, larger steps reach the same error in fewer rounds.
    return replace(plan, rate=plan.rate * min(2.0, max(1.0, len(training.homes) / plan.sample) ** 0.5))
