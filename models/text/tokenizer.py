"""Text to tokens, the same for training and scoring."""

from siftwell.models.manifest import TokenizerSettings
from siftwell.models.text.alphabet import IGNORED, MULTILINGUAL, PLAIN
from siftwell.models.text.inputs import Texts, as_texts
from siftwell.models.text.markup import strip_markup
from siftwell.models.text.scanner import Span, Tokens, scan

NEGATED = "¬"


def _words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


_NEGATIONS = _words(
    """aint arent barely cannot cant couldnt didnt doesnt dont hardly isnt neither never no nobody
    none nor not nothing nowhere wasnt werent without wont wouldnt"""
)
_CLAUSE_ENDS = _words(". , ; : ! ? ( ) ... although but however though yet")
_STOP_WORDS = _words(
    """a am an and are as at be been being by did do does for from had has have he her him his i in
    into is it its me my of on or our she that the their them there these they this those to us was
    we were which who with you your"""
)

Row = list[tuple[str, Span]]


def tokenize(texts: Texts, settings: TokenizerSettings) -> Tokens:
    plain = strip_markup(as_texts(texts))
    alphabet = MULTILINGUAL if settings.in_pieces else PLAIN
    tokens = scan(plain, alphabet, by_character=settings.tokens == "characters")
    if settings.tokens == "nltk":
        tokens = Tokens.from_rows([_nltk_tokens(text) for text in plain.to_pylist()])
    if settings.mark_negation:
        tokens = Tokens.from_rows([_mark_negation(row) for row in tokens.rows()])
    if settings.drop_stop_words:
        tokens = Tokens.from_rows([_drop_stop_words(row) for row in tokens.rows()])
    return tokens


def _nltk_tokens(text: str) -> Row:
    """NLTK's tokens of the folded text, whose characters the scanner has already met."""
    # NLTK takes a second to import, and most bundles do without it.
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

    places = [at for at, character in enumerate(text) if PLAIN.kinds[ord(character)] != IGNORED]
    folded = "".join(chr(PLAIN.folded[ord(text[at])]) for at in places)
    row = []
    # An untrained Punkt needs no download. The word tokenizer expects one sentence at a time.
    for first, last in PunktSentenceTokenizer().span_tokenize(folded):
        cursor = first
        for word in NLTKWordTokenizer().tokenize(folded[first:last]):
            # It respells double quotes, which then take the place of the next character.
            found = -1 if word in ("``", "''") else folded.find(word, cursor, last)
            start, end = (found, found + len(word)) if found >= 0 else (cursor, cursor + 1)
            cursor = end if found >= 0 else cursor
            row.append((word, (places[min(start, last - 1)], places[min(end, last) - 1] + 1)))
    return row


def _mark_negation(row: Row) -> Row:
    marked = []
    negated = False
    for word, span in row:
        negates = word in _NEGATIONS or word.endswith("n't")
        negated = negated and word not in _CLAUSE_ENDS
        marked.append((word + NEGATED if negated and not negates else word, span))
        negated = negated or negates
    return marked


def _drop_stop_words(row: Row) -> Row:
    # A review of nothing but stop words is still a review.
    return [token for token in row if token[0].removesuffix(NEGATED) not in _STOP_WORDS] or row
