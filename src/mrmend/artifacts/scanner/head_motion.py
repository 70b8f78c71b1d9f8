"""How heads move: a statistical model of people who try to lie still, and nods and swallows.

A pose is three shifts in mm, then three angles in degrees, along and about the RAS axes.
`python -m mrmend.pretraining.head_motion` fits the model, and docs/simulator.md describes it.
"""

from functools import cache
from pathlib import Path

import numpy as np

from mrmend.core.files import Record, read_json

MODEL = Path(__file__).with_suffix(".json")
STEP_SECONDS = 2.0  # Of the model.
# Set by hand. A nod turns about the back of the head or the top of the neck: mm from the centre.
_PIVOT_MM = ((0, -80, -80), (0, -10, -20))
_NOD_SECONDS, _SWALLOW_SECONDS = (2.0, 7.0), (1.5, 3.0)
_SWALLOW = np.array([0.05, 0.4, 0.8, 0.6, 0.1, 0.1])


@cache
def _model() -> Record:
    return {name: np.array(values) for name, values in read_json(MODEL).items()}


def trace(random: np.random.Generator, steps: int) -> np.ndarray:
    """`[steps, 6]`: one person's tremor, slow drift and jerks, some of which are undone."""
    model = _model()

    def normal(name: str) -> np.ndarray:
        return random.multivariate_normal(np.zeros(6), model[name], steps)

    person = random.multivariate_normal(model["mean"], model["covariance"])
    tremor, drift, rate, size = np.exp(person)
    sizes = size * np.interp(random.random(steps), *model["jerk_quantiles"])
    jerks = normal("jerk")
    jerks *= (sizes * (random.random(steps) < rate) / np.linalg.norm(jerks, axis=1))[:, None]
    kept = jerks * np.interp(random.random((steps, 1)), *model["kept_quantiles"])
    return tremor * normal("tremor") + (drift * normal("drift") + kept).cumsum(0) + jerks - kept


def poses(
    seed: int, seconds: np.ndarray, restlessness: float, nods: int, degrees: float, swallows: int
) -> np.ndarray:
    """`[*seconds.shape, 6]`: a trace that is magnified by `restlessness`, with nods and swallows.

    After a nod, the head does not come back to quite the same place.
    """
    random, duration = np.random.default_rng(seed), float(seconds.max()) + STEP_SECONDS
    knots = np.arange(0, duration + STEP_SECONDS, STEP_SECONDS)
    lines = restlessness * trace(random, len(knots)).T
    result = np.stack([np.interp(seconds, knots, line) for line in lines], -1)

    def add(pose: np.ndarray, middle: float, length: float, left: np.ndarray) -> None:
        progress = ((seconds - middle) / length + 0.5).clip(0, 1)[..., None]
        result[...] += pose * np.sin(np.pi * progress) ** 2 + left * progress

    pivot, length = random.uniform(*_PIVOT_MM), random.uniform(*_NOD_SECONDS)
    habit = random.normal([1, 0, 0], [0, 0.15, 0.15]) * random.choice([-1, 1])
    habit = np.roll(habit, -1) if random.random() < 0.15 else habit  # A shake of the head.
    cued, slack, before = random.random() < 0.4, 0.2 * random.random() ** 2, np.zeros(6)
    times = (np.arange(nods) + random.random()) / max(1, nods) if cued else random.random(nods)
    for time in np.sort(times):
        angles = degrees * np.stack([habit * random.lognormal(0, 0.3), 0 * habit])
        angles += degrees * random.normal(0, [[0.08] * 3, [slack, slack / 2, slack / 2]])
        pose, rest = np.hstack([np.cross(pivot, np.radians(angles)), angles])
        rest += random.normal(0, 0.3 * slack * degrees, 6) + 0.5 * before
        add(pose, time * duration, length * random.uniform(0.75, 1.3), rest - before)
        before = rest
    for time in random.random(swallows):
        pose = _SWALLOW * random.normal(0.7, 0.7, 6)
        add(pose, time * duration, random.uniform(*_SWALLOW_SECONDS), 0.1 * pose)
    return result
