"""One trial and trait: from plots to BLUEs, with the covariance of their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import linalg, special

from gsplatform.arrays import BoolArray, FloatArray, single_threaded
from gsplatform.mixed.equations import Equations, MixedModel, Solution
from gsplatform.mixed.reml import RemlFit, fit_reml
from gsplatform.trials.check_adjustment import block_effects_from_checks
from gsplatform.trials.design import Design, find_checks, fixed_terms, levels_of, read_design

ENOUGH_ERROR_DEGREES = 10
REPLICATED_SHARE = 0.2
"""With this share of the plots left for error, the design alone gives the variances of its terms."""
SPATIAL_EVIDENCE = 2.0
"""The gain in log-likelihood for which rows, columns and trend are kept."""
OUTLIER_RISK = 0.01
"""The chance that a clean trial loses a plot to the default outlier rule."""
MOST_OUTLIER_ROUNDS = 3
WEAKEST_DIRECTION = 0.05
MOST_DIRECTIONS = 80


class UnusableTrialError(Exception):
    """The trial cannot be analysed, for the reason given."""


@dataclass(frozen=True)
class TrialOptions:
    """Choices that the data do not make."""

    spatial: bool = True
    outlier_limit: float | Literal["auto"] = "auto"
    adjustment: Literal["model", "checks"] = "model"
    borrowed_heritability: float = 0.5
    """The genetic share of plot variance to assume where nothing is replicated."""


@dataclass(frozen=True)
class TrialAnalysis:
    """Errors of the BLUEs have covariance diag(variance) + loadings loadings', up to a common shift."""

    lines: pd.DataFrame
    """line, value, se, variance, plots, is_check"""
    loadings: FloatArray
    plots: pd.DataFrame
    """trend, residual and outlier, indexed as the plots given."""
    model: str
    variances: dict[str, float]
    heritability: float
    borrowed: bool
    converged: bool

    def records(self) -> pd.DataFrame:
        """Return the lines, each with what the second stage needs to know of its trial."""
        return self.lines.assign(genetic_variance=self.variances["line"], borrowed=self.borrowed)


def _error_degrees(plots: pd.DataFrame) -> int:
    """Count the degrees of freedom left after lines, replicates and covariates."""
    fixed = sum(columns.shape[1] - (name == "rep") for name, columns in fixed_terms(plots).items())
    return len(plots) - plots["line"].nunique() - fixed


def shows_own_error(plots: pd.DataFrame) -> bool:
    """Tell whether a trial has standard errors, or enough replication to tell error from lines."""
    enough = min(ENOUGH_ERROR_DEGREES, REPLICATED_SHARE * len(plots))
    return bool(plots["se"].notna().any()) or _error_degrees(plots) >= enough


@single_threaded
def analyse_trial(plots: pd.DataFrame, options: TrialOptions) -> TrialAnalysis:
    """Analyse plots with the columns line, value, se, rep, block, row, col, covariates, is_check, is_kept."""
    if plots["line"].nunique() < 2 or len(plots) < 3:
        raise UnusableTrialError("it has too few lines or plots to compare")
    if plots["value"].nunique() == 1:
        raise UnusableTrialError("all its values are the same")
    if plots["se"].notna().any():
        return _given_means(plots)
    if options.adjustment == "checks" and (blocks := block_effects_from_checks(plots)) is not None:
        return _adjusted_by_checks(plots, options, *blocks)
    return _screened(plots, options)


def _screened(plots: pd.DataFrame, options: TrialOptions) -> TrialAnalysis:
    """Fit the trial, and again without any outliers."""
    outliers = pd.Series(dtype=float)
    fitted = _Fitted(plots, options, start=None)
    for _ in range(MOST_OUTLIER_ROUNDS):
        found = fitted.outliers(options.outlier_limit)
        if found.empty:
            break
        outliers = pd.concat([outliers, found])
        fitted = _Fitted(plots.drop(outliers.index), options, start=fitted.lines_random.variances)
    analysis = fitted.analysis()
    details = analysis.plots.reindex(plots.index).assign(outlier=plots.index.isin(outliers.index))
    return replace(analysis, plots=details.fillna({"residual": outliers}))


class _Fitted:
    """A trial fitted with entries random, for heritability, and with lines fixed, for BLUEs."""

    def __init__(self, plots: pd.DataFrame, options: TrialOptions, start: Mapping[str, float] | None) -> None:
        self.plots, self.checks = plots, find_checks(plots)
        self.lines = levels_of(plots, "line")
        self.centre = float(plots["value"].mean())
        design = read_design(plots)
        self.borrowed = not shows_own_error(plots)
        entries: Literal["in residual", "random"] = "in residual" if self.borrowed else "random"

        self.design = design.without_spatial()
        fit = fit_reml(self._model(self.design, entries))
        if options.spatial and design.spatial:
            spatial = fit_reml(self._model(design, entries), start=start if not self.borrowed else None)
            if spatial.solution.log_likelihood > fit.solution.log_likelihood + SPATIAL_EVIDENCE:
                self.design, fit = design, spatial
        self.lines_random = self._split(fit, options.borrowed_heritability) if self.borrowed else fit

        lines_fixed = self._model(self.design, "fixed")
        variances = self.lines_random.solution.variances
        if _error_degrees(plots) >= REPLICATED_SHARE * len(plots) and not self.design.spatial:
            self.lines_fixed = fit_reml(lines_fixed, start=variances)
        else:
            self.lines_fixed = replace(self.lines_random, solution=Solution(Equations(lines_fixed), variances))

    def _model(self, design: Design, entries: Literal["fixed", "random", "in residual"]) -> MixedModel:
        count = len(self.plots)
        return MixedModel(
            self.plots["value"].to_numpy() - self.centre,
            groups=self.lines,
            fixed_groups=self.checks | (entries == "fixed"),
            nested={"error": np.arange(count)} | ({"line": self.lines} if entries == "random" else {}),
            fixed=np.hstack([np.ones((count, int(entries != "fixed"))), *design.fixed.values()]),
            crossed=design.blocking | design.spatial,
        )

    def _split(self, fit: RemlFit, heritability: float) -> RemlFit:
        """Divide the variance of unreplicated plots between line and error as in other trials."""
        total = fit.solution.variances["error"]
        parts = {"line": heritability * total, "error": (1 - heritability) * total}
        solution = Solution(Equations(self._model(self.design, "random")), fit.solution.variances | parts)
        return RemlFit(solution, fit.variances | parts, fit.converged)

    def outliers(self, limit: float | Literal["auto"]) -> pd.Series:
        """Return the studentised residual of each line's worst plot, if it contradicts the line's others."""
        solution = self.lines_fixed.solution
        degrees = solution.equations.degrees_of_freedom
        residuals = solution.studentised_residuals()
        if self.borrowed or degrees < ENOUGH_ERROR_DEGREES or self.lines_fixed.variances["error"] == 0:
            return pd.Series(dtype=float)
        if limit == "auto":
            # Bonferroni over the plots, with Student's t turned into a bound on the internal residual.
            t = -special.stdtrit(degrees - 1, OUTLIER_RISK / 2 / np.count_nonzero(residuals))
            limit = float(t * np.sqrt(degrees / (degrees - 1 + t**2)))
        # Two plots of a line contradict each other equally. The other lines say which is the odd one.
        oddness = np.abs(self.lines_random.solution.studentised_residuals())
        suspects = pd.DataFrame({"residual": residuals, "line": self.lines, "oddness": oddness}, self.plots.index)
        suspects = suspects[np.abs(residuals) > limit].sort_values("oddness", kind="stable")
        worst = suspects.drop_duplicates("line", keep="last")["residual"]
        return worst[~self.plots["is_kept"].loc[worst.index]]

    def analysis(self) -> TrialAnalysis:
        solution, random = self.lines_fixed.solution, self.lines_random.solution
        means, variance, rows = solution.group_means()
        shared = rows @ solution.effects_root
        se = np.sqrt(variance + np.square(shared).sum(axis=1))
        loadings, variance = _main_directions(shared, variance)
        lines = _line_table(self.plots, self.checks, self.centre + means - rows @ solution.effects, se, variance)
        trend = random.equations.design @ random.effects
        details = {"trend": trend - trend.mean(), "residual": solution.studentised_residuals()}
        return TrialAnalysis(
            lines,
            loadings,
            pd.DataFrame(details, self.plots.index),
            self.design.describe(),
            self.lines_random.variances | self.lines_fixed.variances,
            cullis_heritability(self.lines_random),
            self.borrowed,
            self.lines_random.converged and self.lines_fixed.converged,
        )


def cullis_heritability(fit: RemlFit) -> float:
    """Return one less the mean PEV of a difference between entries over twice their variance."""
    if not fit.variances["line"]:
        return 0.0
    entries = (~fit.solution.equations.model.fixed_groups).sum()
    return float(np.clip(fit.solution.effective_dimension("line") / (entries - 1), 0, 1))


def _main_directions(shared: FloatArray, variance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Keep the strong patterns of error that lines share, and add the rest to each line's own variance."""
    if not shared.shape[1]:
        return shared, variance
    contrasts = shared - np.average(shared, axis=0, weights=1 / variance)
    strengths, vectors = linalg.eigh(contrasts.T @ (contrasts / variance[:, None]), driver="evd")
    strong = np.flatnonzero(strengths > WEAKEST_DIRECTION)[::-1][:MOST_DIRECTIONS]
    loadings = contrasts @ vectors[:, strong]
    return loadings, variance + np.square(contrasts).sum(axis=1) - np.square(loadings).sum(axis=1)


def _line_table(
    plots: pd.DataFrame, checks: BoolArray, values: FloatArray, se: FloatArray, variance: FloatArray
) -> pd.DataFrame:
    counts = plots.groupby("line").size()
    columns = {"value": values, "se": se, "variance": variance, "plots": counts.to_numpy(), "is_check": checks}
    return pd.DataFrame({"line": counts.index, **columns})


def _adjusted_by_checks(
    plots: pd.DataFrame, options: TrialOptions, effects: FloatArray, root: FloatArray
) -> TrialAnalysis:
    """Subtract the block effects, and take the lines' means of what is left."""
    adjusted = plots.assign(value=plots["value"] - effects, rep=np.nan, block=np.nan, row=np.nan, col=np.nan)
    analysis = _screened(adjusted, options)
    # The block effects used up degrees of freedom that the second fit does not know of.
    degrees = _error_degrees(adjusted)
    inflation = 1 if analysis.borrowed else degrees / max(degrees - root.shape[1] + 1, 1)
    shared = pd.DataFrame(root).groupby(plots["line"].to_numpy()).mean().to_numpy()
    own = analysis.lines["variance"].to_numpy() * inflation
    loadings, variance = _main_directions(np.hstack([shared, analysis.loadings]), own)
    se = np.sqrt(np.square(analysis.lines["se"]) * inflation + np.square(shared).sum(axis=1))
    return replace(
        analysis,
        lines=analysis.lines.assign(se=se, variance=variance),
        loadings=loadings,
        plots=analysis.plots.assign(trend=analysis.plots["trend"] + effects),
        model=f"{analysis.model}, after block effects from the checks",
        variances=analysis.variances | {"error": analysis.variances["error"] * inflation},
    )


def _given_means(plots: pd.DataFrame) -> TrialAnalysis:
    """Take line means that come with standard errors as they are."""
    lines, checks, values = levels_of(plots, "line"), find_checks(plots), plots["value"].to_numpy()
    errors = np.square(plots["se"].fillna(plots["se"].max()).to_numpy())
    errors = np.maximum(errors, 1e-6 * values.var())
    ones = np.ones((len(plots), 1))
    fit = fit_reml(MixedModel(values - values.mean(), lines, checks, {"line": lines}, ones, known_variance=errors))
    variance = 1 / np.bincount(lines, 1 / errors)
    means = np.bincount(lines, values / errors) * variance
    return TrialAnalysis(
        _line_table(plots, checks, means, np.sqrt(variance), variance),
        np.zeros((len(means), 0)),
        pd.DataFrame({"trend": np.nan, "residual": np.nan, "outlier": False}, plots.index),
        "means with given standard errors",
        fit.variances | {"error": float(errors.mean())},
        cullis_heritability(fit),
        borrowed=False,
        converged=fit.converged,
    )
