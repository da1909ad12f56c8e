import psycopg
import pytest
from guestbook import Entry, Guestbook


@pytest.fixture
def book():
    book = Guestbook()
    yield book
    # Nothing was committed, so each test starts with an empty table.
    book.connection.close()


def test_the_latest_entries_come_first(book):
    for message in ["one", "two", "three"]:
        book.sign("guest", message)
    assert [entry.message for entry in book.latest(2)] == ["three", "two"]


def test_search_finds_other_forms_of_a_word(book):
    book.sign("guest", "Loved the gardens")
    book.sign("guest", "Too much rain")
    assert book.search("garden") == [Entry("guest", "Loved the gardens")]


def test_an_empty_message_is_refused(book):
    with pytest.raises(psycopg.errors.CheckViolation):
        book.sign("guest", "")
