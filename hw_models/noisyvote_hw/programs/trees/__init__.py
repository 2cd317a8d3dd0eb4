"""Decision trees as a program: one word for each vertex, and a walk that adds up the leaves.

Each vertex is one 64-bit word. Trees lie end to end, each in breadth-first order. A field uses only the low bits of its
slot, and an export does not store the others.

| Bits | Field | Bits in use | At a branch | At a leaf |
|---|---|---|---|---|
| 31..0 | value | `memory.bits` | The threshold's code, unsigned | The output, in two's complement |
| 41..32 | feature | Enough for `features` - 1 | Which input to compare | 0 |
| 55..42 | pointer | Enough for `vertices` - 1 | The left child, which the right one follows | The next tree's root, or
  0 |
| 56 | leaf flag | 1 | 0 | 1 |

A branch that tests a set of categories, under `memory.categories`, holds the first bits of the set's bitmap as its
value. The others are the values of the *set words*, which follow its two children and whose pointers are all ones. A
category's code names the set word in bits 15 to 5, with 0 for the branch itself, and the bit in bits 4 to 0. Upsets
strike these fields as `category_set` and `padding`. Reading a set word takes the cycles of a branch.

An image has at most 16,384 vertices and 1,024 inputs. Its registers `features`, `vertices`, `trees` and `depth` cannot
be upset. The node's output is the walk's sum times the image's step, the smallest power of two at which all leaves fit.

With `memory`, features are read as float32, so take a large offset out of a column. Numbers that round to one float32,
or under `inputs: fixed` to one step, go the way of most training rows among them. The run warns if any evaluation row
reaches another leaf than in the exact model.
"""
