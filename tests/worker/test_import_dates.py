from datetime import UTC, datetime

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
