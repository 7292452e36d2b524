"""How often `trend.warning` is raised for a steady source, and for one that has got worse.

    python -m benchmarks.insight.false_alarms

Counts are drawn, not scored, and go through the very test that the duty uses. Each week is tested
again and again as its reviews arrive, and counts as an alarm if any test finds any group risen.
"""

import argparse

import numpy as np

from siftwell.insight.trends.rises import FALSE_ALARMS, USUAL_PERIODS, Tally, find_rises

# Reviews a week, groups, and tests a week.
SOURCES = ((100, 0, 7), (2_000, 0, 168), (2_000, 10, 24), (20_000, 200, 7), (50_000, 2_000, 1))


def week_warns(
    random: np.random.Generator,
    source: tuple[int, int, int],
    rise: float = 0,
    wobble: float = 0,
) -> bool:
    """`rise` is added to the last week's negative share, and `wobble` moves every week's."""
    reviews, groups, looks = source
    weights = 1 / np.arange(1, max(groups, 1) + 1)
    usual = random.uniform(0.05, 0.5, len(weights))
    shares = usual[:, None] + random.normal(0, wobble, USUAL_PERIODS + 1)
    shares[:, -1] += rise
    shares = shares.clip(0, 1)
    expected = reviews * weights / weights.sum()

    labelled = random.poisson(expected[:, None], shares.shape)
    labelled[:, -1] = 0
    counts = np.stack([random.binomial(labelled, shares), labelled], axis=2)
    for _ in range(looks):
        new = random.poisson(expected / looks)
        counts[:, -1] += np.stack([random.binomial(new, shares[:, -1]), new], axis=1)
        rows = {None: counts.sum(axis=0).tolist(), **dict(enumerate(counts[:groups].tolist()))}
        tallies = {group: [Tally(*each) for each in row] for group, row in rows.items()}
        if any(each.beyond_chance for each in find_rises(tallies)):
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--weeks", type=int, default=1_000, help="Steady weeks of each source.")
    weeks = parser.parse_args().weeks
    random = np.random.default_rng(0)

    def rate(source: tuple[int, int, int], count: int, **change: float) -> float:
        return sum(week_warns(random, source, **change) for _ in range(count)) / count

    print("| reviews a week | groups | tests a week | steady | wobbling | +5 points | +20 points |")
    print("|---|---|---|---|---|---|---|")
    worst = 0.0
    for source in SOURCES:
        steady = rate(source, weeks)
        others = [rate(source, weeks // 2, wobble=0.02)]
        others += [rate(source, weeks // 10, rise=rise) for rise in (0.05, 0.2)]
        cells = [*(f"{each:,}" for each in source), *(f"{each:.1%}" for each in (steady, *others))]
        print(f"| {' | '.join(cells)} |", flush=True)
        worst = max(worst, steady)
    if worst > FALSE_ALARMS:
        raise SystemExit(f"More than {FALSE_ALARMS:.0%} of steady weeks raised a warning.")


if __name__ == "__main__":
    main()
