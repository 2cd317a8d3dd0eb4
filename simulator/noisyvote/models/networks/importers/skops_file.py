"""Loading a perceptron that was saved with skops, without running code from the file."""

import re
from io import BytesIO
from pathlib import Path
from warnings import catch_warnings
from zipfile import ZipFile

from noisyvote.datasets.tables.files import import_extra
from noisyvote.models.networks.importers.perceptrons import from_scikit
from noisyvote.models.networks.network import Network
from noisyvote.models.scikit_objects import KEPT_BY_A_SEARCH, untrusted
from noisyvote_hw.errors import InputError

MAX_UNPACKED_BYTES = 200_000_000

_PERCEPTRON = re.compile(rb'"__class__":\s*"MLP(Classifier|Regressor)"')
_SCHEMA_BYTES = 20_000_000  # that are searched for a perceptron
# A fitted perceptron keeps its optimiser, which is not called here.
_TRUSTED = re.compile(rf"sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer|{KEPT_BY_A_SEARCH}")


def holds_perceptron(path: Path) -> bool:
    """Whether this is a skops file that names a perceptron. Nothing in it is loaded."""
    try:
        with ZipFile(path) as archive, archive.open("schema.json") as schema:
            return _PERCEPTRON.search(schema.read(_SCHEMA_BYTES)) is not None
    except Exception:  # whatever is wrong with the file, the importer of trees says so
        return False


def read_skops(content: bytes) -> Network:
    skops = import_extra("skops.io")
    with ZipFile(BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"it is past the limit of {MAX_UNPACKED_BYTES // 10**6} MB unpacked; use a smaller network"
            )
        schema = archive.read("schema.json")
    unknown = skops.get_untrusted_types(data=content)
    if foreign := [name for name in unknown if not _TRUSTED.fullmatch(name)]:
        raise untrusted(foreign, schema, "save a plain perceptron, alone or in a Pipeline behind a scaler")
    with catch_warnings(action="ignore"):
        return from_scikit(skops.loads(content, trusted=unknown))
