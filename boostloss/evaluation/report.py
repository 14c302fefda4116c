"""The result of ``compare``, and its text format."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from boostloss._pickle_compat import pack_state, unpack_state

ALL_ZEROS = "all_zeros"
TOTAL_BIAS = "total bias"
UNSERVED_DEMAND = "demand on zeros"
CHECKS = (TOTAL_BIAS, "bias, slow series", "bias, fast series", UNSERVED_DEMAND)
_MAX_PRINTED_ROWS = 40
"""The row limit of a printed table with groups, so that it fits on a screen."""
_MAX_NAMES_LENGTH = 30
"""A note names as many models as fit in this many characters, and counts the rest."""


class ReportRow(NamedTuple):
    """A formatted row of the table."""

    group: tuple[Any, ...]
    metric: str
    cells: list[str]
    ranks: list[float]
    note: str


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of ``compare``. Print it for a table. Its frames start with any ``by`` columns.

    Attributes
    ----------
    scores : DataFrame
        A row for each metric: ``metric``, a column for each model, ``zero_wins``, ``n_series``,
        ``n_undefined``, ``n_flat`` and ``n_dominant``. ``n_flat`` series are down-weighted for a
        nearly flat history. If a few series account for over half of some model's score,
        ``n_dominant`` is their number, and otherwise 0.
    ranks : DataFrame
        ``metric``, each model's rank and ``zero_wins``. The best is 1, ties share the better
        rank, and an undefined score has rank NaN.
    total_bias : dict
        For each model, the sum of its forecasts divided by the total demand, minus 1.
    checks : DataFrame
        Each model's total bias, its bias on the slower and on the faster half of the series,
        and the fraction of the demand in periods for which it forecasts zero.
    leads : DataFrame
        For each metric, the ``best`` model, the ``runner_up``, the ``lead_size``, and its
        interval from ``lead_low`` to ``lead_high``. ``is_clear`` is true if that is above 0.
        The interval is that of a paired t-test over series: 95% on many, and wider on few or
        skewed ones. There is no best model if the metric is undefined, or if the best ones tie.
    share_without_rows : float
        The fraction of the periods, from each series' first row to its last, that have no row.
    """

    scores: Any
    ranks: Any
    total_bias: dict[str, float]
    checks: Any
    leads: Any
    _by: list[str] = field(default_factory=list)
    _printed: tuple[str, ...] | None = None
    """The metrics to print, if not all."""
    share_without_rows: float = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return pack_state(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack_state(state))

    @property
    def models(self) -> list[str]:
        """The models compared. The last is ``"all_zeros"``."""
        return list(self.total_bias)

    @property
    def zero_wins(self) -> list[str]:
        """The metrics on which no model beats the forecast of all zeros, in some group."""
        return list(
            dict.fromkeys(row["metric"] for row in _to_records(self.ranks) if row["zero_wins"])
        )

    @property
    def zero_beats(self) -> dict[str, list[str]]:
        """For each metric on which all zeros beats some models, in some group, those models."""
        beaten: dict[str, dict[str, None]] = {}
        for row in _to_records(self.ranks):
            for model in self._find_models_below_baseline(row):
                beaten.setdefault(row["metric"], {})[model] = None
        return {metric: list(models) for metric, models in beaten.items()}

    def lines(self) -> list[ReportRow]:
        """Return all formatted rows, group by group: the metrics, and then the checks."""
        groups: dict[tuple[Any, ...], list[ReportRow]] = {}
        for line in (*self._format_metric_rows(), *self._format_check_rows()):
            groups.setdefault(line.group, []).append(line)
        return [line for lines in groups.values() for line in lines]

    def footnotes(self) -> list[str]:
        """Return the notes below the table, on dominant series, leads and missing periods."""
        notes = []
        if any(
            row.get("n_dominant")
            for row in _to_records(self.scores)
            if self._is_printed(row["metric"])
        ):
            notes.append("Dominated: those series make up over half of some model's score.")
        if any(map(_shows_significance_test, _to_records(self.leads), _to_records(self.ranks))):
            notes.append("Leads are tested over series, so they may not hold in other periods.")
        if fraction := self.share_without_rows:
            percent = f"{fraction:.1%}" if fraction >= 0.001 else "Under 0.1%"
            notes.append(f"{percent} of the periods have no row, and are not scored.")
        return notes

    def __repr__(self) -> str:
        lines = self.lines()
        max_count = _MAX_PRINTED_ROWS if self._by else None
        printed = [line for line in lines if self._is_printed(line.metric)][:max_count]
        label_count = len(self._by) + 1
        rows = [[*map(str, [*self._by, "metric", *self.models]), ""]] + [
            [*map(str, line.group), line.metric, *line.cells, line.note] for line in printed
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        text = [
            "  ".join(
                [
                    *map(str.ljust, row[:label_count], widths),
                    *map(str.rjust, row[label_count:-1], widths[label_count:]),
                    row[-1],
                ]
            ).rstrip()
            for row in rows
        ]
        text += self.footnotes()
        if hidden_count := len(lines) - len(printed):
            metric_count = len({row["metric"] for row in _to_records(self.ranks)})
            text.append(
                f"{hidden_count:,} more rows are in .scores. All zeros beats some model on "
                f"{len(self.zero_beats)} of the {metric_count} metrics: see .zero_beats."
            )
        return "\n".join(text)

    def _is_printed(self, metric: str) -> bool:
        return self._printed is None or metric in (*self._printed, *CHECKS)

    def _format_metric_rows(self) -> Iterator[ReportRow]:
        for score, rank, lead in zip(
            *map(_to_records, (self.scores, self.ranks, self.leads)), strict=True
        ):
            notes = []
            if _shows_significance_test(lead, rank):
                notes.append("clear lead" if lead["is_clear"] else "lead within noise")
            notes.append(self._format_baseline_warning(rank))
            if score["n_undefined"]:
                notes.append(f"undefined for {score['n_undefined']:,} of {score['n_series']:,}")
            # A Comparison pickled by version 0.3 has neither column.
            if flat_count := score.get("n_flat"):
                notes.append(f"{flat_count:,} nearly flat down-weighted")
            if dominant_count := score.get("n_dominant"):
                notes.append(f"dominated by {dominant_count:,} series")
            cells = [_format_score(score[model], rank[model]) for model in self.models]
            ranks = [rank[model] for model in self.models]
            group = tuple(score[name] for name in self._by)
            yield ReportRow(
                group, str(score["metric"]), cells, ranks, "; ".join(filter(None, notes))
            )

    def _format_check_rows(self) -> Iterator[ReportRow]:
        for row in _to_records(self.checks):
            name = row["metric"]
            fractions = [row[model] for model in self.models]
            # A table of groups shows only the total bias. No table shows a check that is all 0.
            if name != TOTAL_BIAS and (self._by or not np.nansum(np.abs(fractions[:-1]))):
                continue
            unknown_count = row.get("n_unknown") if name == TOTAL_BIAS else 0
            yield ReportRow(
                tuple(row[name] for name in self._by),
                name,
                [
                    _format_percent(value, "" if name == UNSERVED_DEMAND else "+")
                    for value in fractions
                ],
                [np.nan] * len(fractions),
                f"{unknown_count:,} rows of unknown demand left out" if unknown_count else "",
            )

    def _find_models_below_baseline(self, ranks: dict[str, Any]) -> list[str]:
        return [model for model in self.models if ranks[ALL_ZEROS] < ranks[model]]

    def _format_baseline_warning(self, ranks: dict[str, Any]) -> str:
        if ranks["zero_wins"]:
            is_tie = sum(ranks[model] == 1 for model in self.models) > 1
            return "all zeros ties for first" if is_tie else "all zeros wins"
        beaten = [str(model) for model in self._find_models_below_baseline(ranks)]
        if not beaten:
            return ""
        count = np.count_nonzero(np.cumsum([len(name) for name in beaten]) <= _MAX_NAMES_LENGTH)
        if not count:
            return f"all zeros beats {len(beaten)} of the {len(self.models) - 1} models"
        rest = f" and {len(beaten) - count} more" if count < len(beaten) else ""
        return f"all zeros beats {', '.join(beaten[:count])}{rest}"


# Pickles then refer to the public name, so that this module can move.
Comparison.__module__ = "boostloss"


def _to_records(frame: Any) -> list[dict[str, Any]]:
    return list(nw.from_native(frame, eager_only=True).iter_rows(named=True))


def _shows_significance_test(lead: dict[str, Any], ranks: dict[str, Any]) -> bool:
    """Return whether the table shows a test result. If all zeros wins, it shows only that."""
    return not (np.isnan(lead["lead_low"]) or ranks["zero_wins"])


def _format_percent(value: float, sign: str) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:{sign}z.1%}" if abs(value) < 1000 else f"{100 * value:{sign}.1e}%"


def _format_score(score: float, rank: float) -> str:
    if np.isnan(score):
        return "-"
    digits = ",.0f" if 1000 <= abs(score) < 1e12 else ".4g"
    return f"{score:{digits}} ({rank:.0f})"
