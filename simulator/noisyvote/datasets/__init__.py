"""Data sets: the papers' named sets, users' own tables, and the split into training and evaluation rows."""

from noisyvote.datasets.dataset import Rows, Split
from noisyvote.datasets.section import Data
