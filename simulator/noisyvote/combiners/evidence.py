"""The data that combiners and gain policies are fitted to."""

from dataclasses import dataclass, replace

import numpy as np

from noisyvote.tasks import Task, TaskName, task_for
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.model import LinkModel


@dataclass(frozen=True, eq=False)
class Evidence:
    """The training rows as the combiner would receive them. Nodes that are switched off are left out.

    Where the nodes share a medium that adds up their words, "nodes" below stands for the medium's observations.

    Parameters
    ----------
    task : {"classification", "regression"}
    words : ndarray of shape (nodes, rows)
        The expected word of each node on each training row. With K > 2 classes there are K × rows columns, with all
        rows of class 0 first.
    noise : ndarray of shape (nodes, nodes)
        The covariance of the received words about those.
    targets : ndarray of shape (rows,)
        The targets; for classification, the exact ensemble's decisions: -1 or +1, or one of K classes from 0.
    averaged : bool
        Whether the ensemble's own rule is a mean, or else a sum.
    base : float
        The constant that this rule adds.
    tie : {-1, 1}
        What this rule decides on a sum of 0.
    bias : ndarray of shape (nodes, rows) or None
        How far `words` lie from the fault-free words, after a pilot run or over links that shrink a word.
    live : ndarray of shape (nodes,) or None
        Which of the ensemble's nodes these are, if some are switched off.
    silent_means : ndarray or None
        Over all of the ensemble's nodes: the mean word of each that is switched off, and 0 for the others.
    links : LinkModel or None
        The noise and the losses of these nodes' links, as functions of gain and fade.
    gains : ndarray of shape (nodes,) or None
        These nodes' transmit gains.
    silent_sums : ndarray of shape (rows,) or None
        The sum of the words that the nodes which are switched off would have sent.
    before_medium : Evidence or None
        On a shared medium, the evidence on the nodes' words that enter it.

    Examples
    --------
    >>> evidence = Evidence("regression", np.array([[1.0, 2], [3, 4]]), np.diag([1.0, 4]), np.array([2.0, 3]))
    >>> evidence.size, np.diag(evidence.noise).tolist()
    (2, [1.0, 4.0])
    """

    task: TaskName
    words: Floats
    noise: Floats
    targets: Floats
    averaged: bool = True
    base: float = 0.0
    tie: int = 1
    bias: Floats | None = None
    live: Ints | None = None
    silent_means: Floats | None = None
    links: LinkModel | None = None
    gains: Floats | None = None
    silent_sums: Floats | None = None
    before_medium: "Evidence | None" = None

    @classmethod
    def of(cls, evidence: "Evidence", live: Ints) -> "Evidence":
        """Restrict the evidence on all nodes to the `live` ones, which are switched on."""
        if len(live) == evidence.size:
            return evidence
        means = evidence.words.mean(axis=1)
        means[live] = 0
        evidence = replace(evidence, silent_sums=np.isin(np.arange(evidence.size), live, invert=True) @ evidence.sent)
        bias = None if evidence.bias is None else evidence.bias[live]
        noise = evidence.noise[np.ix_(live, live)]
        if evidence.links and evidence.gains is not None:
            evidence = replace(evidence, links=evidence.links.of(live), gains=evidence.gains[live])
        return replace(evidence, words=evidence.words[live], noise=noise, bias=bias, live=live, silent_means=means)

    @property
    def sent(self) -> Floats:
        """The words that fault-free nodes send, (nodes, rows)."""
        return self.words if self.bias is None else self.words - self.bias

    @property
    def task_type(self) -> Task:
        """The object that holds what is particular to the task."""
        return task_for(self.task, self.words.shape[1] // max(len(self.targets), 1))

    @property
    def size(self) -> int:
        """The number of words that the combiner is given for one inference: one for each node, or observation."""
        return len(self.words)

    @property
    def is_additive(self) -> bool:
        """Whether this is a regressor whose nodes each hold a part of the prediction."""
        return not (self.task_type.has_classes or self.averaged)

    @property
    def total(self) -> float:
        """The sum of normalised weights: 1, or the number of nodes if their words add up to the prediction."""
        return self.size if self.is_additive else 1

    @property
    def offset(self) -> float:
        """The constant that the ensemble's own rule adds. In a sum it includes the mean words of nodes that are off."""
        silent = self.silent_means.sum() if self.is_additive and self.silent_means is not None else 0
        return self.base + silent

    @property
    def margins(self) -> Floats:
        """For classification: the words as votes for each row's decision, so that a correct vote is positive."""
        return self.task_type.margins(self.words, self.targets)
