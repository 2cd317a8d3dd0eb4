"""The size of the input coder's tables, as `exporting.coder_tables` builds them."""

from noisyvote.datasets import Data
from noisyvote_hw.programs.coder import InputCoder, RankCoding

_ENTRY_BITS = 32
_PER_COLUMN, _PER_RANKED_INPUT, _PER_STEPPED_INPUT = 3, 5, 9  # entries


def coder_bits(data: Data, coder: InputCoder) -> int:
    """The entries for each column, input, gap marker, category and threshold, and the bitmaps of sets of categories."""
    categories = [len(feature.categories or ()) for feature in data.features]
    inputs = coder.derived.listed(len(categories))
    entries = _PER_COLUMN * len(categories) + sum(categories) + len(data.gap_markers)
    if isinstance(coder.coding, RankCoding):
        each = zip(inputs, coder.coding.cuts, strict=True)
        entries += _PER_RANKED_INPUT * len(inputs)
        entries += sum(len(cuts) for own, cuts in each if own.categories is None and not categories[own.column])
    else:
        entries += _PER_STEPPED_INPUT * len(inputs)
    return _ENTRY_BITS * entries + 8 * -(-sum(categories[own.column] for own in inputs) // 8)
