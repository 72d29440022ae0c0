"""What a check found, when it found no disagreement."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Report:
    """The verdict of `Function.check`. It is true only if every entry was verified.

    `max_error` is the largest error of a verified entry: relative, or absolute where the entry is
    smaller than 1. `refined` counts the verified entries that duals in doubles had wrong.
    `note` names the first entry that is unverified, and says why.

    >>> from symad.check import Report
    >>> report = Report(entries=2, verified=2, max_error=2e-16)
    >>> print(report)
    ok: all 2 entries agree with dual numbers (largest error 2e-16)
    >>> report.ok, report.unverified
    (True, 0)
    """

    entries: int = 0
    verified: int = 0
    max_error: float = 0.0
    refined: int = 0
    note: str = ""

    @property
    def unverified(self) -> int:
        """How many entries the dual numbers could not give.

        >>> Report(entries=3, verified=2).unverified
        1
        """
        return self.entries - self.verified

    @property
    def ok(self) -> bool:
        """Whether every entry was verified.

        >>> Report(entries=3, verified=2).ok
        False
        """
        return self.unverified == 0

    @classmethod
    def merge(cls, reports: Iterable[Report]) -> Report:
        """Return one report for several points.

        >>> Report.merge([Report(2, 2), Report(2, 1)]).verified
        3
        """
        every = list(reports)
        return cls(
            sum(report.entries for report in every),
            sum(report.verified for report in every),
            max((report.max_error for report in every), default=0.0),
            sum(report.refined for report in every),
            next((report.note for report in every if report.note), ""),
        )

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        refined = f"; {self.refined:,} needed more than doubles" if self.refined else ""
        detail = f"with dual numbers (largest error {self.max_error:.2g}{refined})"
        if self.ok:
            subject = "the 1 entry agrees" if self.entries == 1 else "all {:,} entries agree"
            return f"ok: {subject.format(self.entries)} {detail}"
        rest = f" The other {self.verified:,} agree {detail}." if self.verified else ""
        return f"unverified: {self.unverified:,} of {self.entries:,} entries; {self.note}.{rest}"

    def __repr__(self) -> str:
        return f"<Report {self}>"
