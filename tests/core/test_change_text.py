import pytest

from paceline.change_text import ChangeText, format_size


@pytest.mark.parametrize(
    ("text", "figure", "interval", "sentence"),
    [
        (ChangeText(0.2, "s", interval=(0.15, 0.25)), "+20%", "+15% to +25%", "20% slower (15% to 25%)"),
        (ChangeText(16.93, "s", interval=(14.01, 20.43)), "17.9× slower", "15× to 21×", "17.9× slower (15× to 21×)"),
        (ChangeText(16.9, "s", interval=(16.8, 17)), "17.9× slower", "17.8× to 18.0×", "17.9× slower (17.8× to 18.0×)"),
        (ChangeText(1, "s", interval=(0.7, 1.4)), "2.0× slower", "1.7× to 2.4×", "2.0× slower (1.7× to 2.4×)"),
        (
            ChangeText(-0.9, "s", interval=(-0.92, -0.8)),
            "10.0× faster",
            "5.0× to 12.5×",
            "10.0× faster (5.0× to 12.5×)",
        ),
        (
            ChangeText(0.5, "s", interval=(-0.1, 1.5)),
            "+50%",
            "−10% to 2.5× slower",
            "50% slower (10% faster to 2.5× slower)",
        ),
        (ChangeText(-0.14, "s", interval=(-0.143, -0.138)), "−14%", "−14.3% to −13.8%", "14% faster (13.8% to 14.3%)"),
        (ChangeText(-0.75, "ops/s", "higher"), "4.0× lower", "", "4.0× lower"),
        (ChangeText(0.03, "B", interval=(0.03, 0.03)), "+3.0%", "", "3.0% higher"),
        (ChangeText.between(0, 3, "allocs", "lower"), "+3 allocs", "", "3 allocs higher"),
        (ChangeText.between(3, 0, "allocs", "lower"), "−100%", "", "100% lower"),
        (ChangeText(1, "dB", "higher", (0.8, 1.2), -5, -10), "−5 dB", "−6 dB to −4 dB", "5 dB lower (4 dB to 6 dB)"),
        (ChangeText.between(5, -3, "", "lower"), "−8", "", "8 lower"),
        (ChangeText.between(0, 0, "s", "lower"), "0%", "", "unchanged"),
        (ChangeText.between(None, 3, "s", "lower"), "–", "", "not compared"),
    ],
)
def test_a_change_reads_as_people_say_it(text, figure, interval, sentence):
    assert (text.figure, text.range, str(text)) == (figure, interval, sentence)


@pytest.mark.parametrize(
    ("base", "head", "better", "is_worse"),
    [
        (1, 2, "lower", True),
        (1, 2, "higher", False),
        (0, 3, "lower", True),
        (-5, -10, "lower", False),
        (2, 2, "lower", None),
    ],
)
def test_worse_follows_the_values_and_not_their_ratio(base, head, better, is_worse):
    assert ChangeText.between(base, head, "", better).is_worse is is_worse


def test_a_large_size_is_a_factor():
    assert [format_size(each) for each in (0.05, 0.99, 1, 15.23, 4000)] == ["5.0%", "99%", "2.0×", "16.2×", "4,001×"]


@pytest.mark.parametrize(
    ("factors", "text"),
    [
        ((2.02, 2.04, 2.06), "2.0× slower (2.0× to 2.1×)"),
        ((17.86, 17.87, 17.88), "17.9× slower (17.8× to 17.9×)"),
        ((120.8, 121, 121.3), "121× slower (120× to 122×)"),
    ],
)
def test_a_narrow_interval_holds_the_factor_as_it_is_shown(factors, text):
    low, change, high = (factor - 1 for factor in factors)
    assert str(ChangeText(change, "s", "lower", (low, high))) == text
