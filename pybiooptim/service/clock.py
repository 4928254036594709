"""Between the servers' time stamps and the journal's: microseconds on the sensor's own clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
import pandas as pd

from pybiooptim._series import parse_times
from pybiooptim.service.log import log_once

MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)


def unix_scale(number: Any) -> Any:
    """Units in a second. Seconds reach 1e11 in the year 5138, and milliseconds did in 1973."""
    return np.where(number < 1e11, 1, 1000)


@dataclass(frozen=True)
class PlantClock:
    zone: tzinfo  # the plant's, which a time without a zone is in
    is_utc: bool  # else the sensor was fitted on the plant's clock time

    def stamps(self, times: list[Any]) -> list[int | None]:
        """None for what is not a time."""
        try:
            return self._stamps(pd.Series(times, dtype=object, name="time"))
        except (ValueError, TypeError, OverflowError) as error:
            if len(times) > 1:
                return self.stamps(times[: len(times) // 2]) + self.stamps(times[len(times) // 2 :])
            log_once(f"Skipped what is dated {times[0]!r}: {error}")
            return [None]

    def stamp(self, moment: datetime) -> int:
        if moment.tzinfo:
            moment = moment.astimezone(UTC if self.is_utc else self.zone).replace(tzinfo=None)
        return int((moment - _EPOCH) // MICROSECOND)

    def own(self, stamp: int) -> datetime:
        """As the sensor has it, with a zone or without."""
        return (_EPOCH + stamp * MICROSECOND).replace(tzinfo=UTC if self.is_utc else None)

    def local(self, moment: datetime) -> datetime:
        """With the plant's zone."""
        return moment.astimezone(self.zone) if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _stamps(self, given: pd.Series) -> list[int | None]:
        kind, times = parse_times(given)
        if kind == "number" and (times > 1e9).all():
            times = pd.to_datetime(times * (1e6 / unix_scale(times)), unit="us", utc=True)
        elif kind not in ("date", "zoned"):
            raise ValueError("it is neither a date nor a Unix time.")
        if times.isna().any():
            raise ValueError("it has no time.")
        if times.dt.tz is None and self.is_utc:
            summer = np.ones(len(times), dtype=bool)
            times = times.dt.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        if times.dt.tz is not None:
            times = times.dt.tz_convert(UTC if self.is_utc else self.zone).dt.tz_localize(None)
        if not times.dt.year.between(1900, 9000).all():
            raise ValueError("its year is out of range.")
        return list(times.dt.as_unit("us").astype("int64"))
