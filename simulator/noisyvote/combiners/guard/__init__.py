"""The combiner that detects faulty words and nodes, and the oracle that it is measured against.

`guarded` models the received words as Gaussian, with the training rows' mean and covariance plus the noise. It drops a
word that lies too far from what the others predict. Every 64 inferences a CUSUM test reviews each node, expels one
whose residuals stay off, and lets it back in once they clear.

On noisy links with an equalised fade, and with many classes, it is `lmmse` without the words that it drops, and
`intercept` and `calibrate` have no effect. It then compares each word with the median of all nodes' words, and tests
after every inference whether a node has ceased to follow that median or scatters too widely. A word that its link's
noise drowns has less weight in that median, so a liar is not found if it is the only node that is heard well.

The guard trusts the larger side, so it needs an honest majority. A drift that all nodes share goes mostly unseen. The
fault `lying` does not adapt to the guard, so a figure under it is no bound on what an attacker can do.
"""
