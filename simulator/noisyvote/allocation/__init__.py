"""Policies that share out gains, links and bits among the nodes.

`uniform`, `given`, `optimal` and `joint` are the kinds of gain policy, on the classes in `base`. `joint` plans for the
robust linear rule with `planning` and `appraisal`, or for `lmmse` with `surviving` and `tails`. `links` and `bits`
assign those two resources, and `reception` says what the links make of the training words.
"""
