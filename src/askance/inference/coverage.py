"""What a campaign of simulated fits shows: do the intervals hold the truth?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from askance.inference.coverage_tally import LEVEL, Outcome, Tally, score_ratio
from askance.inference.findings import Finding, Judged, Level, by_level, count

# The chance that each test accuses honest intervals.
FALSE_ALARM = 0.005
LARGEST_LOST_SHARE = 0.1
# With fewer independent trials than this, a coverage of 0.8 often passes.
FEWEST_TRIALS = 100


class Coverage(Judged):
    """`outcomes` has every trial of each setting, in order. The verdict is on the first setting.

    `cases` are as for a Tally. `caveats` are, by setting, what its fits say of themselves.
    """

    def __init__(
        self,
        outcomes: Mapping[str, Sequence[Outcome]],
        record: Mapping[str, Any] | None = None,
        cases: Sequence[int] | None = None,
        caveats: Mapping[str, Sequence[Finding]] | None = None,
    ) -> None:
        self.outcomes, self.record = outcomes, dict(record or {})
        self.tallies = {label: Tally(trials, cases) for label, trials in outcomes.items()}
        self._first = first = next(iter(self.tallies.values()))
        self.trials = len(first.outcomes)
        self.shared = [x for x in first.names if all(x in t.names for t in self.tallies.values())]
        findings = [x for label in self.tallies for x in self._findings(label)]
        for label, said in (caveats or {}).items():
            start = f"With {label}: " * (len(self.tallies) > 1)
            is_first = self.tallies[label] is first
            findings += [Finding(x.level if is_first else "note", start + x.text) for x in said]
        self.findings = by_level(findings)

    @property
    def verdict(self) -> str:
        return _verdict(self._first)

    @property
    def coverage_90(self) -> dict[str, float]:
        return {name: self._first.share(name).value for name in self._first.names}

    @cached_property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The figures of each setting."""
        return {label: self._figures(tally) for label, tally in self.tallies.items()}

    def summary(self) -> dict[str, Any]:
        """The contents of summary.json."""
        return {
            "kind": "campaign",
            "verdict": self.verdict,
            "quotable": self.quotable,
            "findings": [finding.text for finding in self.findings],
            "trials": self.trials,
            "coverage_90": self.coverage_90,
            "settings": self.settings,
            "record": self.record,
        }

    def _figures(self, tally: Tally) -> dict[str, Any]:
        parameters = {name: self._of_parameter(tally, name) for name in tally.names}
        pooled, converged = tally.pooled(), tally.having("converged")
        ratio = score_ratio(tally, self._first, self.shared) or (None, None)

        def mean(key: str) -> float | None:
            values = [parameters[name][key] for name in self.shared]
            return float(np.prod(np.power(values, 1 / len(values)))) if values else None

        return {
            "verdict": _verdict(tally),
            "failed": int(tally.having("failed").sum()),
            "unconverged": int(tally.having("unconverged").sum()),
            "pooled": {
                "coverage_90": pooled.value,
                "coverage_90_error": pooled.error,
                "coverage_90_of_converged": (
                    tally.pooled(converged).value if converged.any() else None
                ),
                "relative_width": mean("relative_width"),
                "interval_score": mean("interval_score"),
                "relative_score": ratio[0],
                "relative_score_error": ratio[1],
                "pp_p_value": tally.joint_uniformity(),
            },
            "parameters": parameters,
        }

    def _of_parameter(self, tally: Tally, name: str) -> dict[str, float]:
        # One yardstick for all settings, though their priors may differ.
        first = next(x for x in self.tallies.values() if name in x.names)
        width, first_width = (np.nanmedian(x.columns(x.widths, [name])) for x in (tally, first))
        prior_width = np.nanmedian(first.columns(first.prior_widths, [name]))
        return {
            "coverage_90": tally.share(name).value,
            "coverage_90_error": tally.share(name).error,
            "median_width": float(width),
            "relative_width": float(width / max(first_width, 1e-100)),
            "interval_score": float(np.nanmean(tally.columns(tally.scores, [name])) / prior_width),
            "pp_p_value": tally.uniformity(name),
        }

    def _findings(self, label: str) -> Iterator[Finding]:
        tally = self.tallies[label]
        # The other settings are there for comparison, and may well be meant to fail.
        alarm: Level
        warning: Level
        alarm, warning = ("alarm", "warning") if tally is self._first else ("note", "note")
        start = f"With {label}," if len(self.tallies) > 1 else "The"
        pooled, short = tally.pooled(), _short(tally)
        text = (
            f"{start} 90% intervals hold the truth in {pooled.value:.1%} +- {pooled.error:.1%} of "
            f"cases, over {count(self.trials, 'trial')}"
        )
        text += f" of {count(tally.cases, 'simulation')}" * (tally.cases < self.trials)
        if _is_overconfident(tally):
            worst = ", ".join(f"{x} in {tally.share(x).value:.0%}" for x in short)
            yield Finding(alarm, f"{text}. That is too seldom{f': {worst}' if worst else ''}.")
        elif _is_cautious(tally):
            yield Finding(warning, f"{text}. They are wider than they need be.")
        elif tally.cases < FEWEST_TRIALS:
            remedy = ": raise --trials" * (tally.cases == self.trials)
            yield Finding(warning, f"{text}. That is too few to tell{remedy}.")
        else:
            yield Finding("note", f"{text}, which agrees with {LEVEL:.0%}.")
        if (chance := tally.joint_uniformity()) < FALSE_ALARM:
            name = min(tally.names, key=tally.uniformity)
            yield Finding(warning, f"{start} P-P test fails (p = {chance:.1g}), worst for {name}.")
        for status, rule in (
            ("failed", "failed. Each counts as a miss, and is tried again by the same command"),
            ("unconverged", "did not converge. Each counts with the intervals that it gave"),
        ):
            lost = np.flatnonzero(tally.having(status))
            if len(lost):
                reasons = Counter(tally.outcomes[i].reason for i in lost)
                reason = reasons.most_common(1)[0][0]
                example = next(i for i in lost if tally.outcomes[i].reason == reason)
                yield Finding(
                    "alarm" if tally is self._first and _is_spoilt(tally) else "warning",
                    f"With {label}, {len(lost)} of {self.trials} trials {rule}. In trial "
                    f"{example}: {reason.rstrip('.')}.",
                )


def _short(tally: Tally) -> list[str]:
    return [x for x in tally.names if tally.share(x).chances()[0] < FALSE_ALARM / len(tally.names)]


def _is_overconfident(tally: Tally) -> bool:
    return tally.pooled().chances()[0] < FALSE_ALARM or bool(_short(tally))


def _is_cautious(tally: Tally) -> bool:
    return tally.pooled().chances()[1] < FALSE_ALARM


def _is_spoilt(tally: Tally) -> bool:
    return bool(np.mean(~tally.having("converged")) > LARGEST_LOST_SHARE)


def _verdict(tally: Tally) -> str:
    if _is_spoilt(tally):
        return "too many trials failed or did not converge"
    if _is_overconfident(tally):
        return "overconfident"
    if _is_cautious(tally):
        return "cautious"
    if tally.joint_uniformity() < FALSE_ALARM:
        return "90% intervals pass, but the P-P test fails"
    return "too few trials to tell" if tally.cases < FEWEST_TRIALS else "calibrated"
