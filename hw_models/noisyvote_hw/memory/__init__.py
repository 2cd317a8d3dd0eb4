"""Node memory: words, the codes that guard them, and how much of it there is. It holds any `Program`.

A node's *image* is its program's words as they are stored. Reading corrects the value that is read and leaves the
memory as it is, so only a scrub repairs it. A node that detects an error sends no word. The FIT counts the bits in use.

| Protection | What is stored | On reading |
|---|---|---|
| `none` | The word | Nothing is checked |
| `parity` | Bit 63 makes the number of ones even | An odd word is a detected error |
| `secded` | Six Hamming checks in bits 57 to 62, then bit 63 as for `parity` | In an odd word, the data bit that the
  syndrome names, if any, is inverted. An even word whose syndrome is not 0 is a detected error |
| `tmr` | Three copies: side by side on a loadable device, and as three whole images in an export | Each bit is the
  majority of its copies |

Data bits 0 to 56 are named by the numbers from 3 to 63 that are not powers of two, in order. Check j, at bit 57 + j, is
the XOR of the data bits whose number has bit j set. The syndrome is the stored checks XOR the recomputed ones.
"""

from noisyvote_hw.memory.image import Image
from noisyvote_hw.memory.protection import Protection
from noisyvote_hw.memory.section import Memory

__all__ = ["Image", "Memory", "Protection"]
