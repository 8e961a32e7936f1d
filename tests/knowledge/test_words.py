import pytest

from surefoot.knowledge.analysis.words import terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Tons of CO₂", "CO2"),
        ("40 m²", "m2"),
        ("Revenueᵃ was $45²", "revenue 45"),
        ("大阪の工場でサーバーを増やしました。", "サーバー"),
        ("ｶﾞｽﾀｰﾋﾞﾝを増やす", "ガス"),
        ("新しいAPIサーバーです", "API"),
        ("当社の有価証券報告書を提出", "有価証券"),
        ("当社の有価証券報告書を提出", "報告書"),
        ("お問い合わせはこちら", "問い合"),
        ("서울에서 서버를 늘렸다", "서버"),
        ("책을 샀다", "책"),
    ],
)
def test_a_text_holds_every_term_of_a_word_in_it(text, query):
    assert set(terms(query)) <= set(terms(text))


def test_raised_figures_and_fractions_stay_apart_from_their_neighbours():
    assert terms("45² 10⁶ 1½") == ["45", "2", "10", "6", "1", "1", "2"]


def test_a_whole_word_is_still_a_term_so_that_an_older_index_finds_it():
    assert "サーバー" in terms("サーバー") and "서버를" in terms("서버를")


def test_letters_with_a_stroke_and_ligatures_are_found_by_plain_ones():
    assert terms("Łódź Ørsted Œuvre") == terms("lodz orsted oeuvre")
