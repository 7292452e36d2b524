"""The public aspect sets, with each one's own aspects mapped to the shipped model's."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from siftwell.models.manifest import NOT_MENTIONED

# A text's polarities by aspect. An aspect with none is not mentioned; of one left out, nothing is
# known.
Judgements = dict[str, list[str]]

WHOLE = "miscellaneous"

# Praise and blame of one aspect count half each.
_POLARITIES = {"conflict": ["negative", "positive"], "unknown": [], NOT_MENTIONED: []}


@dataclass(frozen=True)
class AspectSet:
    domain: str
    # Each aspect that the set annotates, and a pattern for the set's own names of it.
    aspects: dict[str, str]
    # Whether an aspect that a text has no row for is unlabelled, rather than not mentioned.
    spells_out_silence: bool = False
    has_dev_split: bool = False
    # Its names for the thing as a whole. They teach `miscellaneous`, and are in no figure.
    whole: str = ""


_HOTEL = {
    "cleanliness": ".*#cleanliness",
    "comfort": ".*#comfort",
    "design": ".*#design_features",
    "food": "food_drinks#(quality|general|style_options)",
    "location": "location#general",
    "price": ".*#prices",
    "quality": "(?!food).*#quality",
    "service": "service#general",
}
_OF_A_LAPTOP = "(?!support|warranty|shipping|company|out_of_scope).*"

SETS = {
    "en_fabsa_aspects": AspectSet(
        "apps",
        {"ease_of_use": ".*ease-of-use", "price": r"value\..*", "support": r"staff-support\..*"},
        whole=".*general-satisfaction",
    ),
    "en_mabsa_phones_aspects": AspectSet(
        "products",
        {
            "delivery": "logistics#(?!shipping fee).*|product packaging#.*|seller service#shipping",
            "design": "appearance design#.*|screen#size|system#ui.*",
            "ease_of_use": "ease of use#easy to use",
            "price": "price#.*|logistics#shipping fee",
            "quality": "(product quality|camera|shooting functions|audio/sound)#.*"
            "|screen#(?!size).*",
            "reliability": "(battery/longevity|performance|signal|smart connect)#.*"
            "|system#(software|application|system|operation).*",
            "support": "seller service#(attitude|timeliness|seller).*|after-sales.*",
        },
        whole="overall#.*|buyer attitude#.*",
    ),
    "en_memd_laptop_aspects": AspectSet(
        "products",
        {
            "delivery": "shipping#(?!price).*",
            "design": f"{_OF_A_LAPTOP}#(design_features|portability)",
            "ease_of_use": ".*#usability",
            "price": ".*#price",
            "quality": f"{_OF_A_LAPTOP}#quality",
            "reliability": f"{_OF_A_LAPTOP}#(operation_performance|connectivity)",
            "support": "(support|warranty)#(?!price).*",
        },
        whole="laptop#general",
    ),
    "en_memd_clothing_aspects": AspectSet(
        "clothing",
        {"design": ".*#looking", "fit": ".*#size", "price": ".*#prices", "quality": ".*#quality"},
        whole="(?!service).*#general",
    ),
    "en_memd_books_aspects": AspectSet(
        "books",
        {
            "delivery": "service#general",
            "price": "book#prices",
            "quality": "book#(quality|author|structure)|content#(plot|characters)",
        },
        whole="book#general",
    ),
    "en_oats_courses_aspects": AspectSet(
        "courses",
        {"quality": ".*#quality", "staff": "faculty#(?!response).*", "support": "faculty#response"},
        whole="course#general",
    ),
    "en_oats_food_aspects": AspectSet(
        "groceries",
        {
            "delivery": "shipment#(delivery|quality)",
            "food": "food#(general|quality|style_options)",
            "price": ".*#prices",
        },
    ),
    "en_memd_hotel_aspects": AspectSet("hotels", _HOTEL, whole="hotel#general"),
    "en_oats_hotels_aspects": AspectSet("hotels", _HOTEL, whole="hotel#general"),
    "cebab_aspects": AspectSet(
        "restaurants",
        {"ambience": "ambiance", "food": "food", "noise": "noise", "service": "service"},
        spells_out_silence=True,
        has_dev_split=True,
    ),
    "mams_acsa": AspectSet(
        "restaurants",
        {
            name: name
            for name in "ambience food menu miscellaneous place price service staff".split()  # noqa: SIM905
        },
        has_dev_split=True,
    ),
}


def read_set(data: Path, name: str, split: str, with_whole: bool = False) -> dict[str, Judgements]:
    """Each text of a split, with what the set says on the aspects that it annotates."""
    mapped = SETS[name]
    aspects = mapped.aspects | ({WHOLE: mapped.whole} if with_whole and mapped.whole else {})
    texts: dict[str, Judgements] = defaultdict(
        lambda: {} if mapped.spells_out_silence else {aspect: [] for aspect in aspects}
    )
    for row in pq.read_table(data / f"{name}_{split}.parquet").to_pylist():
        said = texts[row["text"]]
        for aspect, pattern in aspects.items():
            if re.fullmatch(pattern, row["aspect"]):
                polarities = _POLARITIES.get(row["polarity"], [row["polarity"]])
                said.setdefault(aspect, []).extend(polarities)
    return dict(texts)


def spelled_out(texts: dict[str, Judgements]) -> list[dict[str, str]]:
    """Rows as `train` and `evaluate` read them, in which only the known aspects are labelled."""
    return [
        {"text": text, "aspect": aspect, "polarity": polarity}
        for text, said in texts.items()
        for aspect, polarities in said.items()
        for polarity in polarities or [NOT_MENTIONED]
    ]
