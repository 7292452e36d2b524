"""A floor on the shipped `aspects`, on model-written reviews that it was not trained on."""

import pytest

from siftwell import load

# Each review with one aspect that it judges, and how.
JUDGED = [
    ("Overpriced for such a tiny bottle.", "price", "negative"),
    ("At this price it is a real bargain.", "price", "positive"),
    ("The stitching is poor and the material feels cheap.", "quality", "negative"),
    ("Really well made, with sturdy hinges.", "quality", "positive"),
    ("The courier lost my parcel twice.", "delivery", "negative"),
    ("Shipping was quick and it was carefully packed.", "delivery", "positive"),
    ("Customer service never got back to me.", "support", "negative"),
    ("Their support team was patient and helpful.", "support", "positive"),
    ("The interface is confusing and hard to navigate.", "ease_of_use", "negative"),
    ("Very intuitive, I set it up in no time.", "ease_of_use", "positive"),
    ("It crashes every time I open a photo.", "reliability", "negative"),
    ("Has worked flawlessly for two years.", "reliability", "positive"),
    ("These jeans run small, I could not zip them.", "fit", "negative"),
    ("True to size and fits me well.", "fit", "positive"),
    ("The bathroom was filthy.", "cleanliness", "negative"),
    ("Our apartment was spotless.", "cleanliness", "positive"),
    ("The sofa bed was very uncomfortable.", "comfort", "negative"),
    ("Great location, a short walk from the museums.", "location", "positive"),
    ("The risotto was bland and cold.", "food", "negative"),
    ("Our waiter was attentive all evening.", "service", "positive"),
    ("The noodles were delicious but the service was slow.", "food", "positive"),
    ("The noodles were delicious but the service was slow.", "service", "negative"),
    ("Leider hat die Lieferung ewig gedauert.", "delivery", "negative"),
    ("Le service client ne répond jamais.", "support", "negative"),
    ("El hotel estaba limpísimo.", "cleanliness", "positive"),
]
NOT_ABOUT_FOOD = [
    "The bank blocked my card and it was a horrible experience.",
    "Awful mortgage advice, I am leaving this bank.",
    "The blouse was disgusting, thin and badly cut.",
    "This skirt is dry, stiff and not what I ordered.",
    "A bland, tasteless film with a stale plot.",
    "The insurance was cancelled without notice.",
    "Absolutely wonderful, I loved every bit of this app.",
    "The laptop gets hot and the fan is terrible.",
]


@pytest.fixture(scope="module")
def aspects():
    return load("aspects")


def test_it_finds_and_judges_aspects_in_and_outside_restaurants(aspects):
    rows = aspects.score([text for text, _, _ in JUDGED]).to_pylist()
    pairs = zip(JUDGED, rows, strict=True)
    missed = [case for case, row in pairs if row[f"aspect_{case[1]}"] != case[2]]
    assert len(missed) <= 3, missed


def test_complaints_about_banks_and_clothes_are_not_about_food(aspects):
    found = aspects.score(NOT_ABOUT_FOOD)["aspect_food"].to_pylist()
    assert found.count("not_mentioned") >= len(NOT_ABOUT_FOOD) - 1


def test_it_keeps_the_columns_of_the_last_release(aspects):
    earlier = "ambience food menu miscellaneous noise place price service staff".split()  # noqa: SIM905
    polarities = ("not_mentioned", "negative", "neutral", "positive")
    wanted = {f"p_{name}_{polarity}" for name in earlier for polarity in polarities}
    assert wanted | {f"aspect_{name}" for name in earlier} <= {*aspects.bundle.result_schema.names}
