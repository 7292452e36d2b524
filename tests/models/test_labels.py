import pyarrow as pa
import pytest

from siftwell.cli.labelled_files import read_labelled
from siftwell.errors import InputError
from siftwell.files import ReadOptions
from siftwell.models.examples import LabelledFile, find_task, read_examples
from siftwell.models.labels import POLARITIES, SENTIMENTS, STARS
from siftwell.models.manifest import Task
from siftwell.store.review.models import kind_of


def labelled(**columns):
    rows = len(next(iter(columns.values())))
    return LabelledFile("a.csv", pa.table({"text": [f"t{row}" for row in range(rows)]} | columns))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([" Positive ", "NEGATIVE", "pos", "Neutral"], [1, 0, 1, 0.5]),
        (["0", "1", "1.0", "0.25", "1E+00"], [0, 1, 1, 0.25, 1]),
        (["TRUE", "false"], [1, 0]),
        (["-1", "0", "1"], [0, 0.5, 1]),
        (["1", "2", "2.0"], [0, 1, 1]),
        (["1 star", "2 stars"], [0, 0]),
        (["1", "2", "3", "4", "5"], [0, 0, 0.5, 1, 1]),
        (["1 star", "5 Stars", "4,0", "2/5", "5.0 out of 5 stars"], [0, 1, 1, 0, 1]),
    ],
)
def test_sentiment_labels_as_users_have_them(labels, positive):
    examples, _ = read_examples([labelled(label=labels)], Task(classes=SENTIMENTS))
    assert examples.targets[:, 0, 1].tolist() == positive


@pytest.mark.parametrize(
    ("labels", "culprit"),
    [(["positive", "postive"], "postive"), (["0", "2", "5"], "0"), (["1", "10"], "10")],
)
def test_an_unknown_label_is_an_error_that_names_its_row(labels, culprit):
    row = labels.index(culprit) + 1
    with pytest.raises(InputError, match=f"a.csv, row {row}: the label '{culprit}' is"):
        read_examples([labelled(label=labels)], Task(classes=SENTIMENTS))


@pytest.mark.parametrize("codes", ["012", "123", "2", "01234"])
def test_codes_that_could_mean_several_things_are_refused(codes):
    with pytest.raises(InputError, match="cannot be told"):
        read_examples([labelled(label=list(codes))], Task(classes=SENTIMENTS))


@pytest.mark.parametrize(
    ("header", "option", "answers"),
    [("label", None, [0, 1]), ("rating", None, [0, 0]), ("My Rating", "my rating", [0, 0])],
)
def test_the_columns_name_says_whether_1_and_2_are_stars(write_csv, header, option, answers):
    path = write_csv("a.csv", [("a", 1), ("b", 2), ("c", "n/a"), ("d", "-")], ("text", header))
    files = read_labelled([str(path)], ReadOptions(), option)
    examples, left_out = read_examples(files, Task(classes=SENTIMENTS))
    assert (examples.answers[:, 0].tolist(), left_out) == (answers, 2)


def test_an_aspect_that_is_labelled_twice_or_in_conflict_is_not_guessed():
    file = labelled(
        text=list("aabb"),
        aspect=["food", "food", "food", "price"],
        polarity=["positive", "negative", "conflict", "negative"],
    )
    examples, _ = read_examples([file], find_task([file], "aspects", False))
    assert examples.targets[:, 0].tolist() == [[0, 0.5, 0.5], [0, 0, 0]]


@pytest.mark.parametrize(
    ("task", "texts"),
    [
        (Task(classes=SENTIMENTS), ["t0"]),
        (Task(classes=STARS), ["t1", "t2"]),
        (Task(classes=POLARITIES, aspects=("fit", "food")), ["t3"]),
    ],
)
def test_a_model_reads_only_the_verdicts_on_its_own_question(task, texts):
    file = labelled(
        label=["positive", "1", "2", "negative"],
        aspect=[None, None, None, "fit"],
        polarity=[None, None, None, "negative"],
        asks_for=[kind_of(SENTIMENTS), kind_of(STARS), kind_of(STARS), "aspects"],
    )
    examples, left_out = read_examples([file], task)
    assert (examples.texts.tolist(), left_out) == (texts, 4 - len(texts))


def test_stars_stand_in_for_a_blank_label_and_rows_with_neither_are_counted():
    file = labelled(label=["1", None, " ", "cannot_judge"], stars=["1", "1", None, "5"])
    examples, left_out = read_examples([file], Task(classes=SENTIMENTS))
    assert (examples.answers[:, 0].tolist(), left_out) == ([1, 0], 2)


def test_the_stars_head_reads_stars_not_the_binary_label():
    examples, _ = read_examples(
        [labelled(label=["1", "0"], stars=["4.5", "2"])], Task(classes=STARS)
    )
    assert examples.targets[:, 0].tolist() == [[0, 0, 0, 0.5, 0.5], [0, 1, 0, 0, 0]]


def test_class_order_does_not_depend_on_row_order():
    for labels in (["Polish", "czech", "CZECH"], ["czech", "polish"]):
        assert find_task([labelled(label=labels)], "classes", True).classes == ("czech", "polish")


def test_aspects_left_out_are_unmentioned_unless_the_file_cannot_say():
    terse = labelled(text=["a", "b"], aspect=["Food", "price"], polarity=["positive", "negative"])
    spelled_out = labelled(
        text=["c", "d"], aspect=["food", "noise"], polarity=["negative", "unknown"]
    )
    task = find_task([terse, spelled_out], "aspects", False)
    assert task == Task(
        classes=("not_mentioned", "negative", "positive"), aspects=("food", "noise", "price")
    )
    examples, _ = read_examples([terse, spelled_out], task)
    assert examples.answers.tolist() == [[2, -1, 0], [0, -1, 1], [1, -1, -1], [-1, 0, -1]]
