"""The `theory` column: closed forms on a trial's own rows, wherever the words' distribution is known."""

import math
from copy import copy
from functools import cached_property

import numpy as np
import scipy

from noisyvote.combiners import Combiner, Rule
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.combiners.linked import LinkedRule
from noisyvote.design import PreparedTrial
from noisyvote.scenario.schema.metrics import BOUNDS
from noisyvote.simulation.closed_forms.deep_fades import deep_fade_bounds
from noisyvote.simulation.closed_forms.erasures import ErasureModel
from noisyvote.simulation.closed_forms.log_link import HIGHEST_VARIANCE, lognormal_losses
from noisyvote.simulation.closed_forms.refusals import with_refused_rows
from noisyvote.simulation.closed_forms.rounding import RandomWords, allowing_for_rounding, largest_words
from noisyvote.simulation.closed_forms.signs import FlippedSigns, flipped_signs
from noisyvote.simulation.receiver import Receiver
from noisyvote.store.records.trial import ClosedForm
from noisyvote.tasks import BINARY
from noisyvote.tasks.base import Mixture
from noisyvote.theory.classification import Bounds, bounds
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats

_MOST_WORDS = 2**21  # the limit on the words that a rule is evaluated on, over all patterns and rows
_MOST_SIGNS = 2**19  # patterns of flipped and lost signs, times rows
_NOT_GAUSSIAN = Message.of("theory.not_gaussian")
_TOO_MANY = Message.of("theory.many_loss_patterns")
_EPSILON = 2**-24  # the relative rounding error of float32
_VISIBLE = 1e-5  # the share of the RMS error by which rounding may move a prediction, and leave the closed form true
_MILD_VARIANCE = 1.0  # of a score, at which its exponential's square still has a spread of only 7 times its mean


def _named(found: Bounds) -> dict[str, float]:
    return {f"bound_{name}": value for name, value in found._asdict().items()}


class AnalyticModel:
    """The closed forms of one trial, from the distribution of its observations and of their losses.

    The methods say "words" for what the combiners are given. On a shared medium those are its observations. They
    work on the rows that the design accepts, and the refused ones are added last.
    """

    def __init__(self, prepared: PreparedTrial) -> None:
        self._prepared = prepared
        self._task = prepared.task
        self._truth = prepared.truth
        hardware = prepared.hardware
        if 0 < len(hardware.accepted) < hardware.rows:
            self._truth = self._truth.on_rows(hardware.accepted)
            hardware = hardware.on_rows(hardware.accepted)
        distribution = hardware.distribution()
        live = hardware.live_observations
        self._erasures = ErasureModel(distribution, live)
        self._unknown = distribution.values_intractable  # why the values have no closed form; empty if they have one
        self._nominal = hardware.of_live_observations(hardware.nominal_observations.words)
        self._mean = hardware.of_live_observations(distribution.mean)
        self._variance = hardware.of_live_observations(distribution.variance)  # of the part that is not Gaussian
        self._gaussian = distribution.gaussian[np.ix_(live, live)]
        self._fourth = distribution.fourth_cumulant[live]
        self._precision = distribution.precision
        self._signs = flipped_signs(distribution, live) if self._task.words == 1 else None
        self._heavy_tailed = distribution.infinite_variance[live]

    def of(self, combiner: Combiner, rule: Rule) -> ClosedForm:
        """The closed forms of one combiner, or the reason why it has none."""
        refused = self._prepared.hardware.refused
        if refused is None:
            return self._on_accepted_rows(combiner, rule)
        if refused.all():
            return ClosedForm(values={"unanswered": 1}, missing=Message.of("theory.all_refused"))
        return with_refused_rows(self._on_accepted_rows(combiner, rule), self._task, self._prepared.truth, refused)

    def _on_accepted_rows(self, combiner: Combiner, rule: Rule) -> ClosedForm:
        if isinstance(rule, FixedRule):
            return self._in_fixed_point(combiner, rule)
        forecast = self._closed_forms(combiner, rule)
        forecast.rounding += self._precision
        if isinstance(rule, LinkedRule):
            self._note_exponential_tails(forecast, rule)
        elif "mse" in self._task.losses and self._heavy_tailed.any() and not rule.uses_fades:
            self._note_heavy_tails(forecast, rule)
        elif "mse" in self._task.losses:
            forecast.bounds = deep_fade_bounds(rule, self._prepared.evidence, self._erasures.arriving)
        if self._has_gaussian_noise_alone and (form := rule.linear_form) and not form.intercept:
            forecast.bounds = self._bounds_for(combiner, form)
        return forecast

    def _in_fixed_point(self, combiner: Combiner, rule: FixedRule) -> ClosedForm:
        """The closed forms of the unrounded rule, on words that are rounded unless noise is added to them first."""
        is_noisy = np.diag(self._gaussian) > 0
        has_remainder = self._variance.max(axis=1) > 0
        is_random = is_noisy | has_remainder

        def rounded(words: Floats, stay: Flags) -> Floats:
            return np.where(stay[:, None], words, rule.grid.rounded(words))

        model = copy(self)
        model._mean, model._nominal = rounded(self._mean, is_random), rounded(self._nominal, is_random)
        if signs := self._signs:
            model._signs = signs._replace(kept=rounded(signs.kept, is_noisy), flipped=rounded(signs.flipped, is_noisy))
        unrounded = model._on_accepted_rows(combiner, rule.unrounded)

        if "mse" in unrounded.values and not is_random.any() and (patterns := self._few_patterns):
            exact = self._noiseless(rule, *patterns)
            exact.values["unanswered"] = unrounded.values["unanswered"]
            if "mse_noise" in unrounded.values:
                clean = float(np.square(rule.outputs(self._nominal[None], self._truth.origins), dtype=float).mean())
                exact.values |= {"mse_generalisation": clean, "mse_noise": exact.values["mse"] - clean}
            return exact
        sizes = largest_words(self._prepared, self._mean, has_remainder)
        words = RandomWords(np.where(is_random, sizes, 0), self._gaussian, is_random)
        return allowing_for_rounding(unrounded, rule, words, self._erasures, self._prepared)

    def _closed_forms(self, combiner: Combiner, rule: Rule) -> ClosedForm:
        if self._erasures.unknown:
            return ClosedForm(missing=Message.of("verbatim", text=self._erasures.unknown))
        if combiner.is_told_faults or (combiner.is_plug_in and not rule.linear_form):
            return ClosedForm(missing=Message.of("theory.unknown_combiner"))
        if self._unknown:
            forecast = ClosedForm(missing=Message.of("verbatim", text=self._unknown))
        else:
            forecast = self._of_results(combiner, rule)
        forecast.values["unanswered"] = self._erasures.cases.unanswered
        if "mse" in forecast.values and (form := rule.linear_form):
            clean = float(np.square(self._sums(form.weights, form.intercept, self._nominal, form)).mean())
            forecast.values |= {"mse_generalisation": clean, "mse_noise": forecast.values["mse"] - clean}
        return forecast

    def _note_heavy_tails(self, forecast: ClosedForm, rule: Rule) -> None:
        """Mark the MSE as infinite or unbounded, as noise that is divided by a Rician fade has infinite variance."""
        if (form := rule.linear_form) and form.weights[self._heavy_tailed].any():
            forecast.values |= {"mse": math.inf, "mse_noise": math.inf}
            forecast.unbounded = Message.of("unbounded.deep_fades")
        elif not (self._erasures.never and (form or rule.withstands_outlier(len(self._mean)))):
            forecast.unbounded = Message.of("unbounded.deep_fades_may_pass")

    def _note_exponential_tails(self, forecast: ClosedForm, rule: LinkedRule) -> None:
        """Mark the MSE as unbounded if, after a log link, scores too rare for any run to meet may dominate it."""
        if rule.function.steepest is not None or "mse" in forecast.values:
            return
        is_gaussian = not (self._unknown or self._variance.any() or self._heavy_tailed.any())
        weights = np.ones(len(self._mean)) if rule.weights is None else np.abs(rule.weights)
        if not is_gaussian or weights @ np.abs(self._gaussian) @ weights > _MILD_VARIANCE:
            forecast.unbounded = Message.of("unbounded.log_link")

    @property
    def _has_gaussian_noise_alone(self) -> bool:
        """Whether the classification paper's bounds hold: two classes, with Gaussian noise and nothing else."""
        is_known = self._erasures.never and not (self._unknown or self._erasures.unknown)
        is_noisy = self._task is BINARY and bool(self._gaussian.any())
        if self._prepared.hardware.refused is not None:
            return False
        return is_noisy and is_known and not self._variance.any() and np.array_equal(self._mean, self._nominal)

    def bounds(self) -> dict[str, float]:
        """The classification paper's bounds on the least mismatch, on the training rows, as the paper gives them."""
        if not self._has_gaussian_noise_alone:
            return dict.fromkeys(BOUNDS if self._task is BINARY and self._gaussian.any() else (), math.nan)
        return _named(bounds(self._prepared.evidence.words, self._gaussian, self._prepared.evidence.targets))

    def _bounds_for(self, combiner: Combiner, form: LinearForm) -> dict[str, float]:
        """The bounds on the simulated rows that hold for this rule.

        The lower one holds for any weights. The upper ones are on the plain sum, and hold for the optimised weights
        only on the rows to which they were fitted.
        """
        is_plain_sum = np.ptp(form.weights) == 0 and form.weights[0] > 0
        on_own_rows = self._prepared.scenario.data.evaluate_on == "train" and not combiner.needs_pilot
        has_upper = is_plain_sum or (on_own_rows and combiner.improves_on == "unweighted")
        found = self._bounds_on_simulated_rows
        return {name: found[name] for name in (BOUNDS if has_upper else ["bound_lower"]) if not math.isnan(found[name])}

    @cached_property
    def _bounds_on_simulated_rows(self) -> dict[str, float]:
        return _named(bounds(self._nominal, self._gaussian, self._truth.exact))

    def _of_results(self, combiner: Combiner, rule: Rule) -> ClosedForm:
        """Choose the method that suits this rule and this distribution, and return the expected losses by it."""
        if self._signs and (found := self._of_signs(rule, self._signs)):
            return found
        if form := rule.linear_form:
            found = self._linear(form)
            return ClosedForm(missing=Message.of("theory.rounding")) if self._is_rounded(form, found) else found
        if (form := rule.form_by_pattern) and (patterns := self._erasures.patterns):
            return self._by_pattern(form, *patterns)
        if rule.uses_fades:
            return ClosedForm(missing=Message.of("theory.varying_weights"))
        if self._task.words > 1:
            return ClosedForm(missing=Message.of("theory.nonlinear_with_many_classes"))
        if isinstance(rule, LinkedRule) and (self._gaussian.any() or self._variance.any()):
            return self._through_link(rule)
        if rule.is_vote:
            return self._majority()
        if combiner.persistence:
            return ClosedForm(missing=Message.of("theory.combiner_remembers"))
        if self._gaussian.any() or self._variance.any():
            return ClosedForm(missing=Message.of("theory.nonlinear"))
        patterns = self._few_patterns
        return self._noiseless(rule, *patterns) if patterns else ClosedForm(missing=_TOO_MANY)

    @property
    def _few_patterns(self) -> tuple[Flags, Floats] | None:
        """The patterns of lost words, unless they are too many to run a rule on each."""
        patterns = self._erasures.patterns
        if patterns is None or (len(patterns[0]) > 1 and patterns[0].size * self._truth.rows > _MOST_WORDS):
            return None
        return patterns

    def _is_rounded(self, form: LinearForm, exact: ClosedForm) -> bool:
        """Whether a regressor's weights magnify the rounding of the words' deviations until it shows in its error.

        That takes an ill-conditioned fit, as to a word that is stuck near 0.
        """
        shifts = np.sqrt(np.square(self._mean - self._nominal).mean(axis=1))
        return bool(
            _EPSILON * (np.abs(form.weights) @ shifts) > _VISIBLE * math.sqrt(exact.values.get("mse", math.inf))
        )

    def _of_signs(self, rule: Rule, signs: FlippedSigns) -> ClosedForm | None:
        """The losses with one-bit words, by counting votes or listing the patterns of flips; None if neither works."""
        form = rule.linear_form
        is_noisy = bool(self._gaussian.any())
        if not is_noisy and (rule.is_vote or (form and self._task is BINARY and signs.is_vote(form))):
            return self._count_votes(signs.chance_of(1), signs.chance_of(-1))
        patterns = self._erasures.patterns
        size = len(self._mean)
        if not form or patterns is None or len(patterns[1]) * 2**size * max(self._truth.rows, 128) > _MOST_SIGNS:
            return None
        cases = [(chance, self._mixture(form, *patterns, words)) for chance, words in signs.patterns()]
        mixture = Mixture(
            np.concatenate([chance * case.chances for chance, case in cases]),
            np.vstack([case.means for _, case in cases]),
            np.tile(cases[0][1].variances, (len(cases), 1)),
            answered=np.tile(cases[0][1].answered, (len(cases), 1)),
        )
        return self._closed_form(mixture)

    def _linear(self, rule: LinearForm) -> ClosedForm:
        """The losses of a linear rule: exact over all patterns of lost words, or from moments if those are too many."""
        if self._erasures.patterns is not None:
            return self._by_pattern(rule, *self._erasures.patterns)
        chances, arriving = self._erasures.cases
        if rule.stand_ins is not None and not self._task.has_classes:  # a decision needs more than moments
            return self._closed_form(self._with_stand_ins(rule, rule.stand_ins), _TOO_MANY)
        if rule.stand_ins is None and len(chances) == 1 and np.ptp(arriving) == np.ptp(rule.weights) == 0:
            return self._closed_form(self._plain_mean(rule, arriving[0, 0]), _TOO_MANY)
        return ClosedForm(missing=_TOO_MANY)

    def _through_link(self, rule: LinkedRule) -> ClosedForm:
        """The losses of a weighted sum of Gaussian words behind a log link, whose prediction is log-normal."""
        form = rule.of_scores.linear_form
        patterns = self._erasures.patterns
        truth = self._truth
        if form and patterns is not None and rule.function.name == "log" and not self._heavy_tailed.any():
            errors = self._mixture(form, *patterns)
            if errors.is_gaussian and np.max(errors.variances) <= HIGHEST_VARIANCE:
                scores = errors._replace(means=errors.means + truth.targets)
                return ClosedForm(**lognormal_losses(scores, truth.targets, truth.centres.result)._asdict())
        return ClosedForm(missing=Message.of("theory.link_function", link=rule.function.name))

    def _by_pattern(self, rule: LinearForm, arrived: Flags, chances: Floats) -> ClosedForm:
        mixture = self._mixture(rule, arrived, chances)
        return self._closed_form(mixture, None if mixture.is_gaussian else _NOT_GAUSSIAN)

    def _mixture(self, rule: LinearForm, arrived: Flags, chances: Floats, words: Floats | None = None) -> Mixture:
        """The distribution of a linear rule's result, with a case for each pattern of `arrived`, (patterns, nodes).

        If `words` are given, they replace the mean words and are taken to have only Gaussian noise.
        """
        answered = np.count_nonzero(arrived, axis=1) > 0
        weights = np.zeros(arrived.shape)
        intercepts = np.full(len(arrived), self._truth.centres.result)
        weights[answered], intercepts[answered] = rule.given(arrived[answered])
        remainder = np.square(weights) @ self._variance  # the variance that is not Gaussian
        if words is not None:
            remainder = np.zeros_like(remainder)
        gaussian = np.maximum(((weights @ self._gaussian) * weights).sum(axis=1, keepdims=True), 0)
        means = self._sums(weights, intercepts[:, None], self._mean if words is None else words, rule)
        mixture = Mixture(chances, means, gaussian + remainder, weights**4 @ self._fourth[:, None], answered[:, None])
        return mixture._replace(is_gaussian=not remainder.any())

    def _with_stand_ins(self, rule: LinearForm, stand_ins: Floats) -> Mixture:
        """The moments of a regressor's error when each lost word is replaced by its stand-in.

        The error is that of the stand-ins alone, plus an independent step for each word that arrives. If none arrives,
        the training mean is predicted instead. Two extra cases, one of negative probability, make that correction.
        """
        chances, arriving = self._erasures.cases
        weights = rule.weights
        base = self._sums(weights, rule.intercept, stand_ins[:, None], rule)
        steps = weights[:, None] * (self._mean - stand_ins[:, None])
        spread = arriving * (1 - arriving)  # the variance of each word's arrival
        noise = np.outer(weights, weights) * self._gaussian
        gaussian = ((arriving @ noise) * arriving).sum(axis=1) + spread @ np.diag(noise)
        means = base + arriving @ steps
        variances = spread @ steps**2 + (arriving * weights**2) @ self._variance + gaussian[:, None]
        skew = (spread * (1 - 2 * arriving)) @ steps**3
        tails = 4 * means * skew + spread @ steps**4 + (arriving @ (weights**4 * self._fourth))[:, None]
        none = self._erasures.cases.unanswered
        zeros = np.zeros((2, self._truth.rows))
        return Mixture(
            chances=np.append(chances, [-none, none]),
            means=np.vstack([means, base, self._unanswered_errors]),
            variances=np.vstack([variances, zeros]),
            tails=np.vstack([tails, zeros]),
        )

    def _plain_mean(self, rule: LinearForm, arriving: float) -> Mixture:
        """The moments of a regressor's error with equal weights, if each word arrives with the same probability.

        There is a case for each number k of words that arrive, and those words are a sample without replacement.
        """
        size = len(self._mean)
        total = rule.weights.sum()
        k = np.arange(size + 1)
        ways = scipy.special.gammaln(size + 1) - scipy.special.gammaln(k + 1) - scipy.special.gammaln(size - k + 1)
        chances = np.exp(ways + scipy.special.xlogy(k, arriving) + scipy.special.xlogy(size - k, 1 - arriving))
        pairs = max(size * (size - 1), 1)
        own = np.trace(self._gaussian) / size  # the mean variance of a link's noise
        shared = (self._gaussian.sum() - size * own) / pairs  # the mean covariance of two links
        heard = k[1:, None]
        sampling = self._mean.var(axis=0) * (size - heard) * size / pairs
        variances = total**2 * (sampling + own + self._variance.mean(axis=0) + (heard - 1) * shared) / heard
        sums = self._sums(rule.weights, rule.intercept, self._mean, rule)
        return Mixture(
            chances=chances,
            means=np.vstack([self._unanswered_errors, np.tile(sums, (size, 1))]),
            variances=np.vstack([np.zeros_like(sums), variances]),
            tails=np.vstack([[0], total**4 * self._fourth.mean() / heard**3]),
        )

    def _noiseless(self, rule: Rule, arrived: Flags, chances: Floats) -> ClosedForm:
        """The losses of any rule without memory on noiseless words, by running it on every pattern of lost words."""
        truth = self._truth
        if isinstance(rule, FixedRule):  # a regressor's, which takes its words in full precision
            exact = np.where(arrived.T[:, :, None], self._mean[:, None, :], np.nan).reshape(1, len(self._mean), -1)
            errors = rule.outputs(exact, np.tile(truth.origins, len(arrived))).reshape(len(arrived), -1)
            return self._closed_form(Mixture(chances, np.where(np.isnan(errors), self._unanswered_errors, errors)))
        words = (self._nominal - truth.centres.word).astype("f4") + (self._mean - self._nominal).astype("f4")
        given = np.where(arrived.T[:, :, None], words[:, None, :], np.float32(np.nan)).reshape(len(words), -1)
        found = Receiver([rule], truth.centres).outputs(0, given).reshape(len(arrived), -1)
        results = np.nan_to_num(found) - (truth.origins - truth.centres.result).astype("f4")
        return self._closed_form(Mixture(chances, results.astype(float), answered=~np.isnan(found)))

    def _majority(self) -> ClosedForm:
        """The losses of a majority vote, under Gaussian noise that is independent on each link."""
        deviations = np.sqrt(np.diag(self._gaussian))[:, None]
        if self._variance.any():
            return ClosedForm(missing=_NOT_GAUSSIAN)
        if np.count_nonzero(self._gaussian) > np.count_nonzero(deviations):
            return ClosedForm(missing=Message.of("theory.correlated_links"))
        z = self._mean / np.where(deviations > 0, deviations, 1)
        return self._count_votes(*(np.where(deviations > 0, scipy.special.ndtr(side), side > 0) for side in (z, -z)))

    def _count_votes(self, ayes: Floats, noes: Floats) -> ClosedForm:
        """The losses of a vote, given each word's probability of being positive and of being negative, (nodes, rows).

        On independent links the votes are independent, so the distribution of their sum is a convolution.
        """
        truth = self._truth
        chances, arriving = self._erasures.cases
        size = len(self._mean)
        if len(chances) * size**2 * truth.rows > 16 * _MOST_WORDS:
            return ClosedForm(missing=Message.of("theory.many_votes"))
        leads = np.ones((1, len(chances), truth.rows))  # the chance of each lead, from the lowest
        for node in range(size):
            aye = np.outer(arriving[:, node], ayes[node])
            no = np.outer(arriving[:, node], noes[node])
            abstain = 1 - arriving[:, node, None] * (ayes[node] + noes[node]).clip(0, 1)
            earlier = leads
            leads = np.zeros((len(earlier) + 2, *aye.shape))
            for moved, chance in enumerate((no, abstain, aye)):
                leads[moved : moved + len(earlier)] += earlier * chance
        plus = chances @ leads[size:].sum(axis=0)  # no word at all is among these, and is wrong on either side
        minus = chances @ leads[:size].sum(axis=0) + self._erasures.cases.unanswered
        wrong = {"mismatch": np.where(truth.exact > 0, minus, plus), "error": np.where(truth.targets > 0, minus, plus)}
        return ClosedForm(values=BINARY.by_metric(wrong, truth))

    def _closed_form(self, mixture: Mixture, missing: Message | None = None) -> ClosedForm:
        """`missing` says why the cases are not Gaussian, if they are not."""
        losses = self._task.expected_losses(mixture._replace(is_gaussian=not missing), self._truth)
        missing = missing or (None if losses.values else _TOO_MANY)
        return ClosedForm(missing=missing, **losses._asdict())

    def _sums(self, weights: Floats, intercept: float | Floats, words: Floats, rule: LinearForm) -> Floats:
        return self._task.linear_results(weights, intercept, rule.tie, words, self._truth.targets)

    @property
    def _unanswered_errors(self) -> Floats:
        """A regressor's error on each row if no word arrives, so that it predicts the training mean."""
        return self._truth.centres.result - self._truth.targets
