"""The figures of a sample of reviews, in the same terms as a bundle's baseline."""

from collections.abc import Sequence

import numpy as np

from siftwell.models.manifest import Baseline

# Known words are counted by their number modulo this, which keeps a day small and holds no text.
WORD_BINS = 512


class Profile(Baseline):
    word_counts: tuple[int, ...]


def pool(profiles: Sequence[Profile]) -> Profile:
    """Several samples as one."""
    rows = [profile.rows for profile in profiles]

    def mean(shares: Sequence[float]) -> float:
        return round(float(np.average(shares, weights=rows)), 5)

    bins = zip(*(profile.confidence_shares for profile in profiles), strict=True)
    return Profile(
        rows=sum(rows),
        unknown_rate=mean([profile.unknown_rate for profile in profiles]),
        flagged_share=mean([profile.flagged_share for profile in profiles]),
        label_shares={
            label: mean([profile.label_shares[label] for profile in profiles])
            for label in profiles[0].label_shares
        },
        confidence_shares=tuple(map(mean, bins)),
        word_counts=np.sum([profile.word_counts for profile in profiles], axis=0).tolist(),
    )
