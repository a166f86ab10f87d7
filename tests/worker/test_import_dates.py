from datetime import UTC, datetime, timedelta, timezone

import pytest

from paceline.errors import PacelineError
from paceline_worker.importing.dates import parse_dates


@pytest.mark.parametrize(
    "cell", ["2024-03-14", "2024/3/14", "14/03/2024", "3/14/24", "14 Mar 2024", "March 14, 2024", "45365", "1710374400"]
)
def test_dates_in_common_forms(cell):
    assert parse_dates([cell], None) == {cell: datetime(2024, 3, 14, tzinfo=UTC)}


def test_day_and_month_are_never_guessed():
    with pytest.raises(PacelineError, match=r"01/02/2024 may be .*--date-format"):
        parse_dates(["01/02/2024"], None)
    assert parse_dates(["01/02/2024"], "%d/%m/%Y")["01/02/2024"].month == 2
    assert parse_dates(["01/02/2024", "01/13/2024"], None)["01/02/2024"].month == 1


DAYS = [
    *("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y"),
]
CLOCKS = ["", " %H:%M", ", %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S %z", " %H:%M:%S%z", " %I:%M %p", " %I:%M:%S %p UTC"]


@pytest.mark.parametrize("day", DAYS)
def test_every_spelling_of_a_day_with_every_clock(day):
    zone = timezone(timedelta(hours=-5))
    times = [datetime(2024, 3, 14, 13, 5, 9, 250_000, zone), datetime(2009, 1, 2, 0, 30, tzinfo=zone)]
    for spelling in (day + clock for clock in CLOCKS):
        cells = [time.strftime(spelling) for time in times]
        assert len(expected := parse_dates(cells, spelling)) == 2
        assert parse_dates(cells, None) == expected, spelling


@pytest.mark.parametrize("cell", ["March", "12", "10:30", "March 2024", "14 Mar", "45/03/14", "14 Mar 2024 10:00 CST"])
def test_no_part_of_a_date_is_made_up(cell):
    assert parse_dates([cell], None) == {}


@pytest.mark.parametrize("cell", ["Thu Mar 14 10:00:00 2024 +0100", "Thu Mar 14 2024 10:00:00 GMT+0100"])
def test_the_dates_of_git_and_javascript(cell):
    assert parse_dates([cell], None) == {cell: datetime(2024, 3, 14, 9, tzinfo=UTC)}


def test_with_points_the_day_comes_first_unless_the_column_shows_otherwise():
    assert parse_dates(["01.02.2024"], None)["01.02.2024"].month == 2
    assert parse_dates(["01.02.2024", "01.13.2024"], None)["01.02.2024"].month == 1
