"""Networks that were trained elsewhere."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from pydantic import field_validator

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.features import ModelNeeds
from noisyvote.models.ensemble import Ensemble
from noisyvote.models.imported import Imported
from noisyvote.models.matching import NO_BETTER, SAMPLE_ROWS, losses_beside_constant
from noisyvote.models.networks.ensemble import WEIGHT_BITS
from noisyvote.models.networks.importers.matching import check_guessed_classes, classes_of, matched
from noisyvote.models.networks.importers.readers import from_estimator, is_network, read_network
from noisyvote.models.networks.kind import NetworkKind
from noisyvote.models.networks.network import Network
from noisyvote.tasks.base import relative_balanced_error
from noisyvote.wording import Message
from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.memory import Memory


class ImportedNetworks(Imported, NetworkKind):
    """Trained networks from TFLite, ONNX or scikit-learn, one on each node."""

    @classmethod
    def claim(cls, given: dict[str, Any], source: Any) -> int:
        return 2 if given.get("files") is not None or is_network(source) else 0

    @classmethod
    def copied(cls, estimator: Any) -> Network:
        return estimator if isinstance(estimator, Network) else from_estimator(estimator)

    @field_validator("nodes")
    @classmethod
    def _only_for_trees(cls, given: Any) -> Any:
        if given is not None:
            raise InputError("deals out trees, and a network stays whole; put it on several nodes with `copies`")
        return given

    @cached_property
    def _networks(self) -> tuple[Network, ...]:
        with under(self.source_key):
            paths = (self.file,) if self.file else self.files
            return tuple(map(read_network, paths)) if paths else (self.model,)

    def load(self) -> None:
        _ = self._networks

    def content(self) -> dict[str, Any]:
        digests = [network.digest() for network in self._networks]
        return super().content() | {"file": None, "files": None, "model": digests}

    def node_count(self, data: Data) -> int:
        return len(self._networks) * (self.copies or 1)

    def outlines(self, data: Data) -> list[Network]:
        return [network for network in self._networks for _ in range(self.copies or 1)]

    def completed(self, memory: Memory) -> Memory:
        if self._networks[0].is_quantised:
            memory = memory.model_copy(update={"bits": WEIGHT_BITS})
        return super().completed(memory)

    @property
    def needs(self) -> ModelNeeds:
        with under(self.source_key):
            classes = classes_of(self._networks[0])
        return ModelNeeds(classes=classes if len(classes) > 2 else ())

    @property
    def notes(self) -> list[Message]:
        return [Message.of("model.may_have_seen_rows", model=repr(self._networks[0]))]

    def check(self, data: Data) -> None:
        super().check(data)
        with under(self.source_key):
            matched(self._networks, 1, data, data.sample(1))
            for network in self._networks:
                results, targets = _on_a_sample(network, data, data.identity)
                check_guessed_classes(network, results, data, targets)

    def cautions(self, data: Data) -> list[Message]:
        task = data.task_type
        for network in self._networks:
            results, targets = _on_a_sample(network, data, data.identity)
            loss, constant = losses_beside_constant(task, results, targets)
            tells_classes_apart = task.has_classes and relative_balanced_error(results, targets) < NO_BETTER
            if loss >= NO_BETTER * constant > 0 and not tells_classes_apart:
                source, metric = network.source, task.headline
                return [Message.of("model.no_better_than_constant", source=source, metric=metric, loss=loss, constant=constant)]
        return []

    def train(self, data: Data, rows: Rows, rng: np.random.Generator) -> Ensemble:
        return matched(self._networks, self.copies or 1, data, rows)


@lru_cache(maxsize=256)  # for the points of a sweep
def _on_a_sample(network: Network, data: Data, _identity: object) -> tuple[Floats, Floats]:
    """The network's own results on a sample of the rows, and their targets."""
    rows = data.sample(SAMPLE_ROWS)
    ensemble = matched([network], 1, data, rows)
    return ensemble.results(ensemble.outputs(rows.features)), rows.targets
