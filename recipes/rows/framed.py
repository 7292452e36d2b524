"""Training rows put together from others, for what reviews hold too seldom to teach."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from recipes.data import LABELS, LANGUAGES, Row

NEGATIVE, NEUTRAL, POSITIVE = LABELS
_OPPOSITE = {NEGATIVE: POSITIVE, POSITIVE: NEGATIVE}
_OF_FIVE = (NEGATIVE, NEGATIVE, NEGATIVE, NEUTRAL, POSITIVE, POSITIVE)
_OF_TEN = (*[NEGATIVE] * 5, NEUTRAL, NEUTRAL, *[POSITIVE] * 4)
_WORDS = tomllib.loads(Path(__file__).with_name("frames.toml").read_text("utf-8"))

_BOXES = (("☑", "☐"), ("☑", "☐"), ("[x]", "[ ]"), ("(x)", "( )"), ("✅", "⬜"), ("[✓]", "[]"))
_TOPICS = "Graphics Gameplay Audio Story Price Quality Service Food Overall Verdict Delivery Value"
_PEOPLE = ("I am", "She is", "My friend is", "We are", "The owner is", "He is a", "I'm an")
_EMOJI = {
    POSITIVE: "😀 😃 😄 😁 😊 ☺ 🙂 😍 🥰 😘 🤩 😎 🤗 😇 😋 🥳 😻 👍 👌 👏 🙌 💪 🤘 💯 🔥 ✨ "
    "🎉 🎊 🏆 🥇 ❤ ♥ ♡ 💕 💖 💗 💓 💞 💙 💚 💛 💜 🧡 🤍 💝 ❣ 🫶 🔝 :) :-) :D <3 ;)",
    NEGATIVE: "😞 😔 😟 😕 🙁 ☹ 😣 😖 😫 😩 😢 😤 😠 😡 🤬 😒 🙄 😑 😬 🤢 🤮 😰 😥 😓 😨 😾 😿 "
    "👿 🤦 👎 🖕 💩 💔 🗑 🚮 🤡 ❌ 🚫 ⛔ 💢 :( :-( :'( >:( </3",
    NEUTRAL: "😐 😶 🤷 🤔",
}
# These stress whatever they follow.
_STRESS = ("😭", "😂", "💀", "😱", "🥺", "🤣")

Framed = tuple[str, str]


class Framer:
    """Draws framed rows in one language, from short rows whose labels are sure."""

    def __init__(self, language: str, rows: Sequence[Row], draw: random.Random) -> None:
        self.language, self.draw = language, draw
        self.texts: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for row in rows:
            self.texts[row.label, False].append(row.text)
            if len(row.text) <= 22 and not re.search(r"\d|[.,!?:] ", row.text):
                self.texts[row.label, True].append(row.text.rstrip(".!"))

    def row(self) -> Row:
        frames: dict[Callable[[], Framed], float] = {
            self.edited: 5,
            self.answered: 5,
            self.pros_and_cons: 3,
            self.rated: 3,
            self.ticked: 3,
            self.joined: 5,
            self.in_balance: 3,
            self.with_emoji: 1.5,
            self.mistyped: 2,
            self.with_identity: 0.7 * (self.language == "en"),
        }
        (frame,) = self.draw.choices(list(frames), list(frames.values()))
        return Row(*frame(), self.language, kind=frame.__name__)

    def edited(self) -> Framed:
        label = self._side()
        earlier = self._some(_OPPOSITE[label] if self.draw.random() < 0.8 else label, 3)
        if self.draw.random() < 0.7:
            return f"{earlier} {self._heading('edit')}{self._some(label, 2)}", label
        later = self._heading("edit") + self._some(label, 2)
        return f"{later} {self._heading('original')}{earlier}", label

    def answered(self) -> Framed:
        label = self.draw.choices(LABELS, (3, 1, 3))[0]
        answers = [self._word("answers") for _ in range(self.draw.randint(1, 3))]
        # Any sentence at all, so that it is the heading which counts and not the usual phrases.
        answers += [self._text(self._side()) for _ in range(self.draw.randint(0, 1))]
        self.draw.shuffle(answers)
        review = "" if label == NEUTRAL and self.draw.random() < 0.5 else self._some(label, 2)
        return f"{review} {self._heading('reply')}{' '.join(answers)}", label

    def pros_and_cons(self) -> Framed:
        label = self.draw.choices(LABELS, (3, 1, 4))[0]
        pros = self._word("nothing") if label == NEGATIVE else self._list(POSITIVE)
        cons = self._word("nothing") if label == POSITIVE else self._list(NEGATIVE)
        is_lopsided = label != NEUTRAL and self.draw.random() < 0.4
        if is_lopsided:
            # Many points against a single small one are still a verdict.
            many = ", ".join(self._list(label) for _ in range(3))
            one = self._text(_OPPOSITE[label], short=True)
            pros, cons = (many, one) if label == POSITIVE else (one, many)
        own = self._heading("pros"), self._heading("cons")
        # Siftwell joins a file's columns under English headings, whatever the language.
        headings = self.draw.choice((own, own, ("Pros: ", "Cons: "), ("Liked: ", "Disliked: ")))
        parts = [headings[0] + pros, headings[1] + cons]
        if label != NEUTRAL and not is_lopsided and self.draw.random() < 0.25:
            del parts[self.draw.randrange(2)]
        elif label != NEUTRAL and self.draw.random() < 0.3:
            parts.insert(self.draw.choice((0, 2)), self._text(label))
        return self.draw.choice((" ", ". ")).join(parts), label

    def rated(self) -> Framed:
        label, rating = self._rating()
        beside = self.draw.choice(("", "", self._text(label), self._text(NEUTRAL)))
        return " ".join(self.draw.sample([rating + self.draw.choice(("", ".")), beside], 2)), label

    def ticked(self) -> Framed:
        label = self.draw.choices(LABELS, (4, 1, 4))[0]
        ticked, empty = self.draw.choice(_BOXES)
        groups = []
        for _ in range(self.draw.choice((1, 1, 2, 3, 5))):
            others = self.draw.choices(LABELS, (3, 1, 3), k=self.draw.randint(1, 5))
            boxes = [f"{empty} {self._text(other, short=True)}" for other in others]
            boxes.insert(self.draw.randint(0, len(boxes)), f"{ticked} {self._text(label, True)}")
            heading = self.draw.choice(("", "{}: ", "{}: ", "---{{ {} }}--- "))
            groups.append(heading.format(self.draw.choice(_TOPICS.split())) + " ".join(boxes))
        return self.draw.choice((" ", ". ")).join(groups), label

    def joined(self) -> Framed:
        """A title and a body, or sentences among which only some hold the opinion."""
        label = self.draw.choices(LABELS, (4, 1, 4))[0]
        parts = [self._text(label, short=self.draw.random() < 0.4)]
        for _ in range(self.draw.randint(1, 3)):
            parts.append(self._text(self.draw.choice((label, label, NEUTRAL))))
        self.draw.shuffle(parts)
        return " ".join(parts), label

    def in_balance(self) -> Framed:
        short = self.draw.random() < 0.5
        sides = [
            self._text(label, short).rstrip(".!") for label in self.draw.sample(list(_OPPOSITE), 2)
        ]
        joints = (", ", ". ", "; ", *(" and ", ", while ") * (self.language == "en"))
        return self.draw.choice(joints).join(sides) + self.draw.choice(("", ".")), NEUTRAL

    def with_emoji(self) -> Framed:
        label = self.draw.choices(LABELS, (8, 1, 8))[0]
        times = self.draw.choice((1, 1, 2, 3))
        if self.draw.random() < 0.25:
            return f"{self._text(label, short=True)} {self.draw.choice(_STRESS) * times}", label
        before = self.draw.choice(("", "", self._text(label)))
        return f"{before} {self.draw.choice(_EMOJI[label].split()) * times}", label

    def mistyped(self) -> Framed:
        label = self._side()
        letters = list(self._text(label))
        for at in self.draw.sample(range(len(letters)), min(1 + len(letters) // 30, len(letters))):
            near = letters[at : at + 2]
            letters[at : at + 2] = self.draw.choice((near[::-1], near[1:], near[:1] + near))
        return "".join(letters).replace("'", self.draw.choice(("", " ", " ' "))), label

    def with_identity(self) -> Framed:
        """Any such word stands for all, since they share a row. Some come as two words."""
        label = self.draw.choice(LABELS)
        before = self.draw.choice(("", "", "", "South ", "New ", "Native ", "Asian ", "non-"))
        noun = self.draw.choice(("", "", " woman", " man", " customer", " person"))
        rest = "" if label == NEUTRAL else self._text(label)
        return f"{self.draw.choice(_PEOPLE)} {before}American{noun}. {rest}", label

    def _rating(self) -> tuple[str, str]:
        stars, points = self.draw.choice((0, 1, 1, 2, 3, 4, 5, 5)), self.draw.randint(0, 10)
        numbers = _WORDS[self.language]["numbers"].split("|")
        form = self.draw.randrange(7)
        if form == 0:
            return _OF_TEN[points], self.draw.choice((f"{points}/10", f"{points * 10}/100"))
        if form == 1 and self.language == "en":
            number, ten = self.draw.choice(((points, 10), (numbers[points], "ten")))
            opening = self.draw.choice(("", "", "I give it ", "A solid ", "Score: ", "Overall "))
            return _OF_TEN[points], f"{opening}{number} out of {ten}"
        if form == 2:
            return _OF_FIVE[stars], self.draw.choice(("{}/5", "{}⭐", "{}*", "{}.0/5")).format(
                stars
            )
        if form == 3 and stars:
            rest = self.draw.choice(("", "☆" * (5 - stars), "/" + "★" * 5, " of " + "★" * 5))
            return _OF_FIVE[stars], "★" * stars + rest
        number = self.draw.choice((stars, numbers[stars]))
        return _OF_FIVE[stars], self._word("stars").format(n=number)

    def _side(self) -> str:
        return self.draw.choice((NEGATIVE, POSITIVE))

    def _text(self, label: str, short: bool = False) -> str:
        return self.draw.choice(self.texts[label, short])

    def _some(self, label: str, most: int) -> str:
        return " ".join(self._text(label) for _ in range(self.draw.randint(1, most)))

    def _list(self, label: str) -> str:
        short = self.draw.random() < 0.6
        return ", ".join(
            self._text(label, short) for _ in range(self.draw.randint(1, 1 + 2 * short))
        )

    def _word(self, part: str) -> str:
        return str(self.draw.choice(_WORDS[self.language][part].split("|")))

    def _heading(self, part: str) -> str:
        name = "".join(self.draw.choices(("zor", "vi", "lan", "tek", "o", " shop", " ltd"), k=3))
        # A bare word is a heading only where it cannot be an ordinary one.
        marks = (": ",) * 4 + ((" - ", " ") if part in ("edit", "original") else (" - ",))
        return self._word(part).format(name=name) + self.draw.choice(marks)


def framed_rows(short_rows: Sequence[Row], size: int, draw: random.Random) -> list[Row]:
    """Half are English."""
    rows = []
    for language in LANGUAGES:
        framer = Framer(language, [row for row in short_rows if row.language == language], draw)
        share = 0.5 if language == "en" else 0.5 / (len(LANGUAGES) - 1)
        rows += [framer.row() for _ in range(round(size * share))]
    return rows
