"""The design: what is built. Planning makes it, the simulation runs it, injection strikes it, the export prints it."""

from noisyvote.design.design import Design
from noisyvote.design.specification import Specification
from noisyvote.design.trial import PreparedTrial
