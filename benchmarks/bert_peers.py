"""The published transformer models that the default model is compared with."""

from collections.abc import Sequence
from functools import cache

from transformers import Pipeline, pipeline

PEERS = {
    "DistilBERT": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "BERT": "nlptown/bert-base-multilingual-uncased-sentiment",
}
_NEGATIVE = ("NEGATIVE", "1 star", "2 stars")
_POSITIVE = ("POSITIVE", "4 stars", "5 stars")


@cache
def classifier(repository: str) -> Pipeline:
    return pipeline("text-classification", repository, device="cpu", truncation=True, top_k=None)


def positive_chances(repository: str, texts: Sequence[str]) -> list[float]:
    """Each text's probability of being positive, given that it is not neutral."""
    by_length = sorted(set(texts), key=lambda text: (len(text), text))
    answers = classifier(repository)(by_length, batch_size=8)
    chances = {}
    for text, scores in zip(by_length, answers, strict=True):
        negative, positive = (
            sum(each["score"] for each in scores if each["label"] in labels)
            for labels in (_NEGATIVE, _POSITIVE)
        )
        chances[text] = positive / (negative + positive)
    return [chances[text] for text in texts]
