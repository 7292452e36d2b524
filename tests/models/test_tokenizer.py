import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftwell.errors import InputError
from siftwell.models.manifest import TokenizerSettings
from siftwell.models.text.familiarity import is_word
from siftwell.models.text.markup import LINK, strip_markup
from siftwell.models.text.tokenizer import tokenize
from siftwell.models.text.vocabulary import UNKNOWN, Vocabulary, commonest_words

PIECES = [
    "<br />",
    "&amp;",
    "&#39;",
    "http://a.b/c ",
    "n’t",
    " not ",
    "É",
    "😡",
    '"',
    ". ",
    "<",
    "&",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12).map("".join)
SETTINGS = st.builds(
    TokenizerSettings,
    tokens=st.sampled_from(["words", "characters", "nltk", "pieces"]),
    mark_negation=st.booleans(),
    drop_stop_words=st.booleans(),
)


def spaced(text, **settings):
    return " ".join(tokenize([text], TokenizerSettings(**settings)).words())


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Not good, NOT at all!!", "not good , not at all ! !"),
        ("don't don’t don`t don&#39;t don&amp;#39;t", "don't don't don't don't don't"),
        ("'quoted' dogs' “so”", "' quoted ' dogs ' \" so \""),
        ('one<br />two<BR>three<a href="x y" id=3>four</a>', "one two three four"),
        ("I <3 it, 2<5 and 7>3", "i < 3 it , 2 < 5 and 7 > 3"),
        ("<pad> <unk>", "< pad > < unk >"),
        ("a <b and great> c", "a < b and great > c"),
        ("fish &amp; chips &lt;br&gt; AT&T &nosuch;", "fish & chips < br > at & t & nosuch ;"),
        ("see https://shop.example/a?b=1&c=2. Or www.shop.example", f"see {LINK} . or {LINK}"),
        ("awww.so cute", "aww . so cute"),
        ("great👍🏽❤️😡", "great 👍 ❤ 😡"),
        ("sooooo good 1000", "soo good 1000"),
        ("café cafe\u0301 ＣＡＦＥ 𝐜𝐚𝐟𝐞", "cafe cafe cafe cafe"),
        ("a\0b\u00a0c\r\nd e\u00adf\ufeff", "a b c d ef"),
        ("很好", "很 好"),
    ],
)
def test_words(text, tokens):
    assert spaced(text) == tokens


def test_characters_fold_accents_and_lose_no_letter():
    assert spaced("Łukasz Søß-Ü", tokens="characters") == "l u k a s z s o ß - u"


def test_nltk_splits_contractions_and_every_sentence():
    assert spaced("It isn’t bad. I can't stop.", tokens="nltk") == "it is n't bad . i ca n't stop ."


def test_negation_is_marked_to_the_end_of_the_clause():
    marked = spaced("I don't like it, sadly. Not cheap but good", mark_negation=True)
    assert marked == "i don't like¬ it¬ , sadly . not cheap¬ but good"


def test_stop_words_go_but_never_a_negation_or_but():
    assert spaced("It is not the best but I do", drop_stop_words=True) == "not best but"
    assert spaced("it is", drop_stop_words=True) == "it is"


@given(TEXTS)
def test_stripping_markup_keeps_the_length(text):
    assert len(strip_markup(pa.array([text]))[0].as_py()) == len(text)


def test_a_capital_is_a_word_before_its_small_letter_has_ever_been_seen():
    capital = "\N{CYRILLIC CAPITAL LETTER MONOGRAPH UK}"
    assert is_word(tokenize([f"{capital} 1 !"], TokenizerSettings())).tolist() == [1, 0, 0]


@given(st.lists(TEXTS, max_size=4))
def test_a_slice_of_an_arrow_array_has_the_tokens_of_its_texts(texts):
    sliced = pa.array(["é before", *texts, "after"])[1:-1]
    settings = TokenizerSettings()
    assert tokenize(sliced, settings).rows() == tokenize(texts, settings).rows()


def test_an_arrow_array_of_broken_utf8_is_refused():
    with pytest.raises(InputError, match="not UTF-8"):
        tokenize(pa.array([b"fine", b"cut \xf0"]).view(pa.string()), TokenizerSettings())


@given(st.lists(TEXTS, max_size=4), SETTINGS)
def test_a_text_has_the_same_tokens_alone_and_they_lie_within_it(texts, settings):
    for text, row in zip(texts, tokenize(texts, settings).rows(), strict=True):
        assert [row] == tokenize([text], settings).rows()
        assert all(word and 0 <= start < end <= len(text) for word, (start, end) in row)


def test_spans_point_into_the_original_text():
    text = "<p>Caf&eacute; was 😡 awful</p>"
    (row,) = tokenize([text], TokenizerSettings()).rows()
    assert [text[start:end] for _, (start, end) in row] == ["Caf&eacute;", "was", "😡", "awful"]


@given(st.lists(TEXTS, max_size=6), st.lists(TEXTS, max_size=6))
def test_the_vocabulary_looks_words_up_as_a_dictionary_would(known, texts):
    words = commonest_words([tokenize(known, TokenizerSettings())], min_count=1, most=20)
    ids = {word: index for index, word in enumerate(words, 1)}
    tokens = tokenize(texts + known, TokenizerSettings())
    expected = [ids.get(word, UNKNOWN) for word in tokens.words()]
    assert Vocabulary(words).encode(tokens).ids.tolist() == expected


def test_the_vocabulary_is_by_frequency_with_a_minimum_count():
    tokens = tokenize(["b c b a", "a b d c"], TokenizerSettings())
    assert commonest_words([tokens], min_count=2, most=10) == ["b", "a", "c"]


def cut(text, *entries):
    """The first spelling of each entry that the text is read as."""
    vocabulary = Vocabulary(entries, in_pieces=True)
    ids = vocabulary.encode(tokenize([text], TokenizerSettings(tokens="pieces"))).ids
    return " ".join(["?", *(entry.split()[0] for entry in entries)][each] for each in ids)


@pytest.mark.parametrize(
    ("text", "entries", "expected"),
    [
        ("Unkindly", "un unkind #ly #l #y", "unkind #ly"),
        ("nonot", "no not", "no ?"),
        ("L’hôtel", "l' hotel #hotel", "l' hotel"),
        ("不好看好", "不 好 不好 好看 看", "不好 看 好"),
        ("# a", "#a a", "? a"),
    ],
)
def test_a_word_is_cut_into_the_longest_known_pieces(text, entries, expected):
    assert cut(text, *entries.split()) == expected


def test_the_spellings_of_an_entry_are_one_word():
    assert cut("would'nt Wouldn’t wouldnt", "wouldn't would'nt wouldnt") == " ".join(
        ["wouldn't"] * 3
    )


@given(
    st.text("abc 好不", max_size=30), st.lists(st.text("abc", min_size=2, max_size=4), unique=True)
)
def test_pieces_spell_the_whole_text_when_every_character_is_known(text, longer):
    entries = [opening + piece for piece in [*"abc", *longer] for opening in ("", "#")]
    pieces = cut(text, *entries, "好", "不", "不好")
    assert pieces.replace(" #", "").replace("不好", "不 好") == spaced(text)


@pytest.mark.parametrize(
    ("text", "in_pieces", "in_words"),
    [
        ("ɴᴏᴛ 🅱ad 𝐠𝐨𝐨𝐝", "not bad good", "ɴᴏᴛ 🅱 ad good"),
        ("SCHÖN ılık", "schön ilik", "schon ılık"),
        ("だめ ﾀ", "だ め タ", "た め タ"),
        ("جيِّـــدة ٥", "جيده 5", "جيِّــدة ٥"),
    ],
)
def test_only_pieces_are_spelt_in_the_multilingual_alphabet(text, in_pieces, in_words):
    assert spaced(text, tokens="pieces") == in_pieces
    assert spaced(text) == in_words


def test_a_phrase_for_an_identity_is_one_id_within_its_own_text():
    vocabulary = Vocabulary(["catholic asian", "roman", "-", "a"], True, ("catholic", "roman", "-"))
    texts = ["a Roman-Catholic Asian a", "a roman", "catholic"]
    sequences, origins = vocabulary.trace(tokenize(texts, TokenizerSettings(tokens="pieces")))
    assert (sequences.ids.tolist(), sequences.lengths.tolist()) == ([4, 1, 4, 4, 2, 1], [3, 2, 1])
    assert origins.tolist() == [0, 1, 5, 6, 7, 8]
