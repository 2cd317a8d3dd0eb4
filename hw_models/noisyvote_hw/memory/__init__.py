"""Node memory: words, the codes that guard them, and how much of it there is. It holds any `Program`."""

from noisyvote_hw.memory.image import Image
from noisyvote_hw.memory.protection import Protection
from noisyvote_hw.memory.section import Memory

__all__ = ["Image", "Memory", "Protection"]
