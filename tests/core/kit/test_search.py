from contextlib import closing

import pytest
from agent_core.kit.search import Index, excerpt, rank
from agent_core.kit.sqlite import open_database
from hypothesis import given, settings
from hypothesis import strategies as st

CASES = {
    "how are releases deployed?": "We deploy each release on Friday.",
    "数据库": "我们的数据库每天备份一次。",
    "猫": "他家里养了一只小猫咪。",
    "パスワード": "毎月ﾊﾟｽﾜｰﾄﾞを変更してください。",
    "서울": "우리는 서울에서 만났다.",
    "กาแฟ": "ฉันชอบดื่มกาแฟตอนเช้า",
    "किताब": "यह किताब बहुत अच्छी है।",
    "مكتبة": "ذهبت إلى المكتبة صباحا",
    "библиотека": "Мы были в библиотеке.",
    "CAFE strasse": "Das Café an der Straße",
    "istanbul": "İSTANBUL'da yaşıyorum",
    "retry limit": "const maxRetryLimit = 3",
    "parseHeader": "def parse_header(line):",
}


@pytest.mark.parametrize("query", CASES)
def test_finds_text_in_any_script(query):
    texts = list(CASES.values())
    assert texts[rank(query, texts)[0]] == CASES[query]


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("Sicherung", "Die Datensicherung läuft nachts.", "Die Leitung läuft nachts."),
        ("Häuser", "Das Dach des Hauses", "Das Dach der Schule"),
        ("¿Cuándo llegó la canción?", "Las canciones llegaron en mayo.", "¿Cuándo es la cena?"),
        ("дом", "Мы живём в старом доме.", "Мы живём в городе."),
        ("ΠΟΛΕΜΟΣ", "Το τέλος του πολέμου", "Το τέλος του δρόμου"),
        ("okul", "Çocuklar okullarına gitti.", "Çocuklar evlerine gitti."),
        ("مدرسه", "وصلنا إلى المدرسة", "وصلنا إلى البيت"),
        ("1990", "ولد عام ١٩٩٠", "ولد عام ٢٠٠٠"),
        ("जमीन", "यह ज़मीन हमारी है।", "यह किताब हमारी है।"),
        ("पाँच", "वहाँ पांच पेड़ हैं।", "वहाँ सात पेड़ हैं।"),
        ("ยา", "เขากินยาทุกวัน", "เขากินข้าวทุกวัน"),
        ("집", "나는 집에 간다.", "나는 학교에 간다."),
        ("duong", "Con đường này dài.", "Con sông này dài."),
        ("học sinh", "Các em học sinh đến sớm.", "Môn sinh học khó."),
        ("HIV outcomes", "HIV trial", "Outcomes of the trial"),
    ],
)
def test_ranking_holds_for_the_forms_that_a_language_gives_its_words(query, right, wrong):
    assert rank(query, [wrong, right, "one", "two", "three", "four"])[0] == 1


def test_accents_and_endings_rank_but_do_not_exclude():
    assert rank("bán", ["ban", "bàn", "bán", "x", "y", "z", "w"])[:2] == [2, 0]
    assert rank("книга", ["две книги"]) == [0]
    assert rank("Wann ist Ostern?", ["Wann, wann?", "Ostern im April"]) == [1]


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text('"*():^-+ ANDORNE\0\ud800'))
def test_any_text_is_a_safe_query_and_document(text):
    assert 1 in rank(f"{text} needle", [text, "needle"])
    assert rank(text, []) == []


def test_index_replaces_removes_and_scopes():
    index = Index("words")
    with closing(open_database(":memory:", [index.schema])) as db:
        for rowid, text in [(1, "red apple"), (2, "green apple"), (3, "apple"), (3, "pear")]:
            index.add(db, rowid, text)
        assert index.search(db, "green apples") == [2, 1]
        assert index.search(db, "green apples", every_word=True) == [2]
        assert index.search(db, "apple", within="SELECT ?", parameters=[1]) == [1]
        index.remove(db, [1, 2])
        assert index.search(db, "apple") == []


def test_excerpt_shows_the_match():
    shown = excerpt("filler " * 200 + "the Deployment key" + " filler" * 200, "deploying key", 60)
    assert "Deployment key" in shown
    assert len(shown) <= 62
