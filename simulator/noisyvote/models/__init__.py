"""The models on the nodes.

Each tree is a node. With `nodes: N`, tree t goes to node t mod N, which sends one word for all its trees, and the
prediction stays the same. A classifier's base score is shared among its trees. Built-in trees learn a way for gaps at
each split, and split off one category at a time. With `features`, an image still addresses all the table's features, so
an upset can make a node read another's column.

With K > 2 classes each node sends K words, and a node of trees has one memory image for each class. `size` and `nodes`
then count rounds of K trees. The class with the largest sum is decided, and a tie goes to the first.

An imported model is matched to the table as follows.

| What | How it is matched |
|---|---|
| Features | By name where both have names, and else in order |
| Categories | By name. One that the model has not seen is a gap, with a warning, though XGBoost refuses it. Where a
  file has no names, the column must hold the codes |
| Two classes | By label. If the model knows only 0 and 1 and the table has other labels, 1 is the positive class, and a
  model that is then wrong on most rows is refused |
| More classes | By label, in the model's order. If the model knows only 0 to K - 1, these stand for the labels as
  `LabelEncoder` sorts them, unless another pairing is clearly better, which is refused |

A model whose loss on the table is at least 90% of a constant's draws a warning with the likely causes.

In the code, `base.py` and `ensemble.py` are the interface, and each family has a folder.
"""
