"""Progress on stderr: a bar in a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Callable
from typing import Self

from tqdm import tqdm

from reid_core.terminal import printable

SECONDS_BETWEEN_LINES = 10
WARM_STEPS, SECONDS_TO_FORECAST = 2, 5
# Without tqdm's own time left, which takes every item to cost the same.
BAR = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}, {rate_fmt}{postfix}]"

# The cost of the first so many items, which differ when training's images grow.
Work = Callable[[int], float]


def say(message: str) -> None:
    """Print a line on stderr, without breaking a progress bar."""
    tqdm.write(printable(message), file=sys.stderr)


class Progress:
    """Counts work, and shows its rate and the time left."""

    def __init__(
        self, label: str, total: int, unit: str = "images", done: int = 0, work: Work = float
    ) -> None:
        self._label, self._total, self._unit, self._work = label, total, unit, work
        self._done = self._done_at_start = done
        self._started = self._last_line = time.monotonic()
        self._bar = tqdm(
            desc=label, total=total, initial=done, unit=f" {unit}", disable=None, bar_format=BAR
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def advance(self, count: int, note: str = "") -> None:
        self._done += count
        now = time.monotonic()
        seconds = max(now - self._started, 1e-9)
        left = _time_left(self._work, self._done_at_start, self._done, self._total, seconds)
        ending = f"{left} left" + (f", {note}" if note else "")
        if not self._bar.disable:
            self._bar.set_postfix_str(ending, refresh=False)
            self._bar.update(count)
        elif now - self._last_line >= SECONDS_BETWEEN_LINES or self._done == self._total:
            self._last_line = now
            rate = (self._done - self._done_at_start) / seconds
            say(f"{self._label}: {self._done}/{self._total}, {rate:.1f} {self._unit}/s, {ending}")


class Forecast:
    """Says once how long training will take. The first steps are slow, so they do not count."""

    def __init__(self, step: int, last_step: int, work: Work = float) -> None:
        self._work = work
        self._warm_at, self._last_step = step + WARM_STEPS, last_step
        self._since: tuple[int, float] | None = None
        self._is_said = False

    def update(self, step: int) -> None:
        """Take note that this step has ended on the device."""
        if self._is_said or step < self._warm_at:
            return
        self._since = self._since or (step, time.monotonic())
        earlier, seconds = self._since[0], time.monotonic() - self._since[1]
        if step > earlier and seconds >= SECONDS_TO_FORECAST:
            left = _time_left(self._work, earlier, step, self._last_step, seconds)
            say(f"Training will take about {left} more.")
            self._is_said = True


def _time_left(work: Work, earlier: int, now: int, last: int, seconds: float) -> str:
    """Return the time from `now` to `last`, if it took `seconds` to get there from `earlier`."""
    done, to_do = work(now) - work(earlier), work(last) - work(now)
    return str(tqdm.format_interval(seconds * to_do / done if done else 0))
