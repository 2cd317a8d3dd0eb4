"""The regression paper's combining weights, and the expected absolute error under Gaussian noise."""

import numpy as np
import scipy

from noisyvote.theory import Floats

_MOST_CONDITION = 1e8  # the largest condition number at which Cholesky's method is used; it leaves 8 digits


def error_moments(outputs: Floats, targets: Floats) -> Floats:
    """The regression paper's estimate of E, (nodes, nodes): the products of the nodes' errors, summed over N - 1.

    The errors are not centred, so these are second moments and not covariances.
    """
    errors = outputs - targets
    return errors @ errors.T / max(len(targets) - 1, 1)


def least_normalised(matrix: Floats) -> Floats:
    """The weights α that add up to 1 and minimise αᵀAα, which are A⁻¹1 / 1ᵀA⁻¹1. If A is singular, the shortest.

    >>> least_normalised(np.diag([1.0, 4.0])).round(6).tolist()
    [0.8, 0.2]
    """
    size = len(matrix)
    if not matrix.any():
        return np.full(size, 1 / size)
    # Solve the Karush-Kuhn-Tucker system, scaled to a unit diagonal. Unlike A⁻¹1, it holds for a singular A too.
    diagonal = np.diag(matrix)
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, diagonal[diagonal > 0].min()))
    constraint = scales / np.linalg.norm(scales)
    system = np.block([[matrix * np.outer(scales, scales), constraint[:, None]], [constraint, 0]])
    right_side = np.eye(size + 1)[-1]
    solution = np.linalg.lstsq(system, right_side, rcond=1e-13)[0]
    weights = scales * solution[:size]
    return weights / weights.sum()


def by_eigenvectors(matrix: Floats, count: int) -> Floats:
    """The mean of the eigenvectors of the `count` smallest eigenvalues, each scaled to add up to 1.

    This is the regression paper's (13). Equal eigenvalues leave the eigenvectors open. They are then chosen by
    projecting the nodes' axes, in order, onto the eigenspace and making them orthogonal. An eigenvector whose entries
    add up to 0 cannot be scaled, and raises ZeroDivisionError.
    """
    values, vectors = np.linalg.eigh(matrix)
    chosen: list[Floats] = []
    is_distinct = np.diff(values) > 1e-12 * np.abs(values).max()
    eigenspaces = np.split(vectors, 1 + np.flatnonzero(is_distinct), axis=1)
    for space in eigenspaces:
        remaining = space @ space.T  # the projector onto the part of the eigenspace that is not yet chosen
        for _ in range(min(space.shape[1], count - len(chosen))):
            axis = remaining[:, np.argmax(np.diag(remaining) > 1e-9)]
            chosen.append(axis / np.linalg.norm(axis))
            remaining = remaining - np.outer(chosen[-1], chosen[-1])
        if len(chosen) == count:
            break
    if any(abs(vector.sum()) < 1e-9 for vector in chosen):
        raise ZeroDivisionError
    return np.mean([vector / vector.sum() for vector in chosen], axis=0)


def _augmented_matrix(outputs: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """F stacked on √N Σ^½, (rows + nodes, nodes), with each column divided by a scale; and those scales.

    Its Gram matrix is FᵀF + NΣ, but for the scales. Not forming that product keeps the precision when the outputs have
    a large offset, and the scales keep it when one link is very noisy.
    """
    variances = np.diag(noise)
    scales = np.sqrt(variances + (np.square(outputs).mean() or 1))
    is_diagonal = np.count_nonzero(noise) == np.count_nonzero(variances)
    if is_diagonal:
        root = np.diag(np.sqrt(variances) / scales)
    else:
        values, vectors = np.linalg.eigh(noise / np.outer(scales, scales))
        root = (vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0))).T
    return np.vstack([outputs.T / scales, root * np.sqrt(outputs.shape[1])]), scales


def least_squares(outputs: Floats, targets: Floats, noise: Floats) -> Floats:
    """The weights of least expected squared error, α = (FᵀF + NΣ)⁻¹Fᵀy: the regression paper's (17).

    With Σ = 0 this is its (5). If there are many solutions, the shortest is returned.
    """
    weights = _by_cholesky(outputs, targets, noise)
    if weights is not None:
        return weights
    augmented, scales = _augmented_matrix(outputs, noise)
    return np.linalg.lstsq(augmented, np.pad(targets, (0, len(outputs))), rcond=1e-12)[0] / scales


def _by_cholesky(outputs: Floats, targets: Floats, noise: Floats) -> Floats | None:
    """The weights of `least_squares` by a Cholesky factorisation, which is far quicker than an SVD.

    Returns None unless the links are independent, and noisy enough for the Gram matrix to be well conditioned. The
    means are kept out of that matrix, and put back by the Sherman-Morrison formula, so that an offset costs no
    precision.
    """
    variances = np.diag(noise)
    size, rows = outputs.shape

    # A last node that is constant and noiseless is an intercept. It absorbs the means, so centre the others.
    has_intercept = size > 1 and not noise[-1].any() and outputs[-1, 0] and not np.ptp(outputs[-1])
    if has_intercept:
        means = outputs[:-1].mean(axis=1)
        weights = _by_cholesky(outputs[:-1] - means[:, None], targets - targets.mean(), noise[:-1, :-1])
        if weights is None:
            return None
        return np.append(weights, (targets.mean() - weights @ means) / outputs[-1, 0])
    if not (variances > 0).all() or np.count_nonzero(noise) > size:
        return None

    # In units of each link's deviation this is ridge regression. Factorise the smaller of its two Gram matrices.
    deviations = np.sqrt(variances)
    means = outputs.mean(axis=1)
    centred = (outputs - means[:, None]) / (deviations[:, None] * np.sqrt(rows))
    means = means / deviations
    gram = centred @ centred.T if size <= rows else centred.T @ centred
    if not np.trace(gram) < _MOST_CONDITION:
        return None
    factor = scipy.linalg.cho_factor(gram + np.eye(len(gram)))
    centred_targets = (targets - targets.mean()) / np.sqrt(rows)
    if size <= rows:
        weights, solved_means = scipy.linalg.cho_solve(factor, np.column_stack([centred @ centred_targets, means])).T
    else:
        weights, explained = (
            centred @ scipy.linalg.cho_solve(factor, np.column_stack([centred_targets, means @ centred]))
        ).T
        solved_means = means - explained

    correction = solved_means * (targets.mean() - means @ weights) / (1 + means @ solved_means)
    return (weights + correction) / deviations


def expected_absolute(errors: Floats, deviation: Floats | float) -> Floats:
    """The mean of a folded normal, E|e + sZ|, for each noiseless error e, with s the `deviation` of the noise."""
    z = errors / np.where(deviation == 0, 1, deviation)
    folded = deviation * np.sqrt(2 / np.pi) * np.exp(-0.5 * z * z) + errors * scipy.special.erf(z / np.sqrt(2))
    return np.where(deviation == 0, np.abs(errors), folded)


def least_absolute(outputs: Floats, targets: Floats, noise: Floats) -> Floats:
    """The weights α that minimise the expected absolute error under Gaussian noise.

    The problem is convex. L-BFGS solves it from the least-squares weights, in coordinates that whiten the outputs.
    """
    start = least_squares(outputs, targets, noise)
    rms_error = np.sqrt(np.mean(np.square(start @ outputs - targets)) + start @ noise @ start)
    if rms_error == 0:
        return start
    augmented, scales = _augmented_matrix(outputs, noise)
    _, singular_values, axes = np.linalg.svd(augmented, full_matrices=False)
    kept = singular_values > 1e-12 * singular_values[0]
    if not kept.any():
        return start
    basis = (axes[kept] / scales).T / singular_values[kept] * rms_error * np.sqrt(len(targets))

    def objective(move: Floats) -> tuple[float, Floats]:
        weights = start + basis @ move
        errors = weights @ outputs - targets
        noise_times_weights = noise @ weights
        # A trace of added noise keeps the objective smooth on noiseless links.
        deviation = float(np.sqrt(abs(weights @ noise_times_weights) + (1e-4 * rms_error) ** 2))
        z = errors / deviation
        by_deviation = np.sqrt(2 / np.pi) * np.exp(-0.5 * z * z).mean()
        gradient = outputs @ scipy.special.erf(z / np.sqrt(2)) / len(z) + by_deviation * noise_times_weights / deviation
        return expected_absolute(errors, deviation).mean() / rms_error, gradient @ basis / rms_error

    options = {"ftol": 1e-13, "gtol": 1e-8, "maxiter": 500}
    fit = scipy.optimize.minimize(objective, np.zeros(kept.sum()), jac=True, method="L-BFGS-B", options=options)
    return start + basis @ fit.x
