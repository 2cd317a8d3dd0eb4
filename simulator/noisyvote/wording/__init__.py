"""Text for the reader: the record of a warning or a reason, the catalogue that words it, and formats for numbers."""

from noisyvote.wording.message import Message, worded
