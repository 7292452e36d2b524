"""A Celery worker as tutorials write it: NLTK, unsorted packed batches, and ORM inserts.

It runs the default model's weights, on the Redis and PostgreSQL that Siftwell's settings name.
"""

import os
from functools import cache

import numpy as np
import torch
from celery import Celery
from nltk.tokenize import NLTKWordTokenizer
from sqlalchemy import Engine, create_engine, make_url
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from benchmarks.peers import textbook_loop
from siftwell.models.bundle import find_bundle
from siftwell.models.network import Network, load_network
from siftwell.models.text.vocabulary import UNKNOWN, Vocabulary

app = Celery("textbook", broker=os.environ["SIFTWELL_BROKER_URL"])


class Base(DeclarativeBase):
    pass


class Prediction(Base):
    __tablename__ = "predictions"

    id: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]
    probability: Mapped[float]
    needs_review: Mapped[bool]


@cache
def database() -> Engine:
    url = make_url(os.environ["SIFTWELL_DATABASE_URL"])
    return create_engine(url.set(drivername="postgresql+psycopg"))


@cache
def model() -> tuple[dict[str, int], Network]:
    torch.set_num_threads(1)
    bundle = find_bundle()
    vocabulary, network = Vocabulary(bundle.words()), load_network(bundle)
    return {word: row for row, word in enumerate(vocabulary.words, 1)}, network


@app.task(name="predict")
def predict(texts: list[str]) -> None:
    ids, network = model()
    sentences = NLTKWordTokenizer().tokenize_sents(text.lower() for text in texts)
    rows = [np.array([ids.get(word, UNKNOWN) for word in words], np.int32) for words in sentences]
    positive = textbook_loop(network, rows).softmax(dim=1)[:, 1].tolist()
    with Session(database()) as session, session.begin():
        session.add_all(
            Prediction(text=text, probability=chance, needs_review=0.3 < chance < 0.7)
            for text, chance in zip(texts, positive, strict=True)
        )
