"""The least-squares support vector machine."""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from pybiooptim._parameters import check_choice, check_integer, check_number, make_rng, refuse
from pybiooptim._types import Floats, Seed
from pybiooptim.regressors import lssvm_tuning, system
from pybiooptim.regressors.base import Rows, ScaledRegressor, number_groups
from pybiooptim.regressors.covariance import KINDS, Covariance, Term
from pybiooptim.regressors.lssvm_tuning import KernelSettings, noise_of
from pybiooptim.regressors.scaling import reciprocal, standard_scaling

_MOST_EXACT_ROWS = 12_000
_MOST_TUNING_ROWS = 1_500
_TUNERS = {"evidence": lssvm_tuning.by_evidence, "coordinate": lssvm_tuning.by_coordinates}


class LSSVMRegressor(ScaledRegressor):
    """Suykens' least-squares support vector machine (LS-SVM), which tunes itself by default.

    Parameters
    ----------
    kernel : {"auto", "rbf", "matern", "exponential", "linear", "poly"}, default "auto"
        How the likeness of two rows is measured. "rbf" is exp(-‖x - z‖² / sigma2). "auto" is that
        if `sigma2` is given, and otherwise Matérn 3/2 plus a linear term.
    C : float or None, default None
        The papers' γ: a larger value fits the training rows more closely. None tunes it.
    sigma2 : float, one float per input, or None, default None
        The kernel's squared length, on the scaled inputs: a larger value gives a smoother model.
        None tunes it. "linear" has none.
    degree : int, default 3
        The degree of the "poly" kernel, ``(1 + x·z / sigma2) ** degree``.
    scale : bool, default True
        Whether to standardise inputs and targets.
    tuning : {"evidence", "coordinate"}, default "evidence"
        "evidence" finds one length per input by marginal likelihood, and checks the result by
        leaving out each of the `groups`. "coordinate" raises C and then one sigma2 to the first
        minimum of the left-out error. Both use at most 1,500 rows.
    solver : {"auto", "exact", "nystrom"}, default "auto"
        "nystrom" approximates the solution, to save time and memory. "auto" is exact up to 12,000
        rows.
    n_landmarks : int, default 1500
        How many rows that approximation is built on.
    random_state : int, numpy.random.Generator or None, default 0
        The seed that draws those rows, and the rows that tune a large fit.

    Attributes
    ----------
    C_ : float
        The C that was used.
    sigma2_ : ndarray
        The sigma2 that was used, with one value per input.
    support_vectors_, dual_coef_, intercept_ : ndarray
        The model, on the scaled inputs and targets.
    x_offset_, x_gain_, y_offset_, y_scale_ : ndarray
        The scaling. The model sees ``(X - x_offset_) * x_gain_``, and its output is multiplied by
        ``y_scale_`` and added to ``y_offset_``.
    covariance_ : object
        The kernel; ``covariance_.matrix(x, z)`` evaluates it on scaled inputs.
    search_curve_ : ndarray
        The least tuning loss after each trial.
    sweeps_ : dict of ndarray
        For coordinate tuning, rows of (value, left-out error) under "C" and "sigma2".

    Examples
    --------
    >>> import numpy as np
    >>> import pybiooptim as pbo
    >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
    >>> y = X[:, 0] ** 2 + X[:, 1]
    >>> model = pbo.LSSVMRegressor().fit(X, y)
    >>> model.predict([[1.0, 1.0]]).round(1)
    array([2.])
    """

    def __init__(
        self,
        kernel: str = "auto",
        *,
        C: float | None = None,
        sigma2: ArrayLike | None = None,
        degree: int = 3,
        scale: bool = True,
        tuning: str = "evidence",
        solver: str = "auto",
        n_landmarks: int = 1500,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.sigma2 = sigma2
        self.degree = degree
        self.scale = scale
        self.tuning = tuning
        self.solver = solver
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def leave_out_residuals(self, groups: ArrayLike | None = None) -> Floats:
        """Each training row's y minus its prediction by a refit without it, or without its group.

        They are exact, and come from one factorisation. The scaling and the settings stay as they
        were fitted, so if those were tuned the residuals are somewhat too small to serve as a test
        score.

        Parameters
        ----------
        groups : array of shape (rows,) or None, default None
            A label for each training row. None leaves out one row at a time.

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
            In the target's units. Rows of weight 0 count neither here nor in `groups`.

        Examples
        --------
        >>> import numpy as np
        >>> import pybiooptim as pbo
        >>> X = np.random.default_rng(0).uniform(0, 2, (80, 2))
        >>> y = X[:, 0] ** 2 + X[:, 1]
        >>> pbo.LSSVMRegressor().fit(X, y).leave_out_residuals().shape
        (80,)
        """
        check_is_fitted(self)
        if self.noise_ is None:
            raise ValueError('Left-out residuals need solver="exact".')
        count = len(self.support_vectors_)
        group = np.arange(count) if groups is None else number_groups(groups, count)
        if not group.any():
            raise ValueError("Nothing is left to fit when the only row or group is left out.")
        # The inverse does not depend on the targets, which therefore need not be stored.
        blank = system.solve(
            self.covariance_, self.support_vectors_, np.zeros((count, 0)), self.noise_, invert=True
        )
        solution = replace(blank, coefficients=self.dual_coef_)
        residuals = solution.leave_out_residuals(None if groups is None else group) * self.y_scale_
        return residuals.reshape(-1) if self.flat_output_ else residuals

    def _check_settings(self) -> None:
        check_choice("kernel", self.kernel, ("auto", *KINDS))
        check_choice("scale", self.scale, (True, False))
        check_choice("tuning", self.tuning, _TUNERS)
        check_choice("solver", self.solver, ("auto", "exact", "nystrom"))
        check_integer("degree", self.degree, 1)
        check_number("degree", self.degree, 1, 64)
        check_integer("n_landmarks", self.n_landmarks, 1)
        if self.C is not None:
            check_number("C", self.C, 0, ends="(]")
        for value in () if self.sigma2 is None else np.ravel(self.sigma2).tolist():
            check_number("sigma2", value, 0, ends="(]")

    def _fit(self, rows: Rows) -> None:
        rng = make_rng(self.random_state)
        rows = self._scale_rows(rows, self._scaling(rows.x, rows), self._scaling(rows.y, rows))
        exact = self.solver == "exact" or (self.solver == "auto" and len(rows) <= _MOST_EXACT_ROWS)
        if exact:
            system.check_size(len(rows))
        settings = self._tuned(rows, rng)
        covariance, noise = settings.covariance, noise_of(rows, settings.C)
        if exact:
            solution = system.solve(covariance, rows.x, rows.y, noise)
            support, coefficients, bias = rows.x, solution.coefficients, solution.bias
        else:
            support = rows.x[rng.choice(len(rows), min(len(rows), self.n_landmarks), replace=False)]
            coefficients, bias = system.solve_on_landmarks(
                covariance, rows.x, rows.y, noise, support
            )
        self.solver_ = "exact" if exact else "nystrom"
        self.covariance_, self.C_ = covariance, float(settings.C)
        self.sigma2_ = covariance.terms[0].lengths ** 2
        self.support_vectors_, self.dual_coef_, self.intercept_ = support, coefficients, bias
        self.noise_ = noise if exact else None
        self.expansion_ = covariance.expansion(support, coefficients, bias).in_units(
            self.x_offset_, self.x_gain_, self.y_offset_, self.y_scale_
        )
        self._record_trials(settings)
        # One solve does all the training, and its residuals are the coefficients times the noise.
        errors = coefficients * noise[:, None] if exact else self._scaled_residuals(rows)
        loss = np.average((errors**2).mean(axis=1), weights=rows.weight) * self._squared_unit()
        self.loss_curve_, self.loss_passes_ = np.array([loss]), np.array([self.n_passes_])
        self.n_iter_, self.stop_reason_ = 1, "solved"

    def _scaled_residuals(self, rows: Rows) -> Floats:
        model = self.covariance_.expansion(self.support_vectors_, self.dual_coef_, self.intercept_)
        return rows.y - model.predict(rows.x)

    def _predict(self, x: Floats) -> Floats:
        return self.expansion_.predict(x)

    def _kept_rows(self) -> tuple[Rows, float]:
        if getattr(self, "kept_x_", None) is not None or self.noise_ is None:
            return super()._kept_rows()
        # An exact solution holds every training row, though not their groups.
        x = self.support_vectors_ * reciprocal(self.x_gain_) + self.x_offset_
        y = self._predict(x) + self.dual_coef_ * self.noise_[:, None] * self.y_scale_
        restored = copy(self)
        restored._keep(Rows(x, y, 1 / (self.C_ * self.noise_), None))
        return restored._kept_rows()

    def _scaling(self, values: Floats, rows: Rows) -> tuple[Floats, Floats]:
        if self.scale:
            return standard_scaling(values, rows.weight)
        return np.zeros(values.shape[1]), np.ones(values.shape[1])

    def _tuned(self, rows: Rows, rng: np.random.Generator) -> KernelSettings:
        mean_weight = 1.0 if rows.weight is None else rows.weight.mean()
        start = KernelSettings(self._first_covariance(rows), self.C or 10.0 / mean_weight)
        if len(rows) < 3 or not (self.C is None or start.covariance.terms[0].common_spread):
            return start
        return _TUNERS[self.tuning](start, rows.sample(_MOST_TUNING_ROWS, rng), self.C is None)

    def _first_covariance(self, rows: Rows) -> Covariance:
        inputs = rows.x.shape[1]
        columns = np.arange(inputs)
        kind = self.kernel
        if kind == "auto":
            kind = "matern" if self.sigma2 is None else "rbf"
        term = Term(kind, columns, np.ones(inputs), degree=self.degree)
        if kind == "linear":
            return Covariance((term,))
        if self.sigma2 is not None:
            if np.shape(self.sigma2) not in ((), (inputs,)):
                refuse("sigma2", self.sigma2, f"one number, or one for each of {inputs} inputs")
            lengths = term.lengths * np.sqrt(np.asarray(self.sigma2, dtype=np.float64))
            return Covariance((replace(term, lengths=lengths),))
        # Typical rows start about one length apart, however many of the columns are constant.
        spread = standard_scaling(rows.x, rows.weight)[1]
        if self.tuning == "coordinate" and spread.any():
            spread = np.where(spread > 0, np.sqrt(np.mean(spread[spread > 0] ** 2)), 0.0)
        lengths = np.where(spread > 0, spread, 1.0) * np.sqrt(2 * (np.count_nonzero(spread) or 1))
        # A polynomial grows as its lengths to the power -2 * degree. With as loose a prior as the
        # other kernels', tuning on clean data made it so large that rounding decided the fit.
        freedom = 1 / (2 * self.degree) if kind == "poly" else 1.0
        term = replace(term, lengths=lengths, common_spread=2 * freedom, length_spread=freedom)
        if self.kernel != "auto":
            return Covariance((term,))
        return Covariance((term, Term("linear", columns, lengths, 0.3, amplitude_spread=3.0)))

    def _record_trials(self, settings: KernelSettings) -> None:
        curve = np.minimum.accumulate(np.array(settings.curve, dtype=np.float64))
        # Coordinate tuning's losses are squared errors, reported in the target's units.
        unit = self._squared_unit() if settings.sweeps else 1.0
        self.search_curve_ = curve * unit
        self.search_passes_ = np.arange(1, len(curve) + 1)
        self.sweeps_ = {name: sweep * [1, unit] for name, sweep in settings.sweeps.items()}
        self.n_passes_ = len(curve) + 1
