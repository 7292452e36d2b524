"""The figures of a sample of reviews, in the same terms as a bundle's baseline."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from siftwell.models.manifest import Baseline, Share

# Known words are counted by their number modulo this, which keeps a day small and holds no text.
WORD_BINS = 512
# In `language_shares`, the reviews in a language that Siftwell does not read.
OTHER_LANGUAGE = "other"


class Sample(Baseline):
    language_shares: dict[str, Share] = Field(default_factory=dict)


class Profile(Sample):
    word_counts: tuple[int, ...]


def pool(profiles: Sequence[Profile]) -> Profile:
    """Several samples as one."""
    rows = [profile.rows for profile in profiles]

    def mean(shares: Sequence[float]) -> float:
        return round(float(np.average(shares, weights=rows)), 5)

    # Days that were measured with no language head have none, and would dilute the others.
    spoken = [profile for profile in profiles if profile.language_shares]
    languages = {
        code: sum(each.rows * each.language_shares.get(code, 0) for each in spoken)
        / sum(each.rows for each in spoken)
        for profile in spoken
        for code in profile.language_shares
    }
    bins = zip(*(profile.confidence_shares for profile in profiles), strict=True)
    return Profile(
        rows=sum(rows),
        unknown_rate=mean([profile.unknown_rate for profile in profiles]),
        flagged_share=mean([profile.flagged_share for profile in profiles]),
        label_shares={
            label: mean([profile.label_shares[label] for profile in profiles])
            for label in profiles[0].label_shares
        },
        language_shares=languages,
        confidence_shares=tuple(map(mean, bins)),
        word_counts=np.sum([profile.word_counts for profile in profiles], axis=0).tolist(),
    )
