"""A store, a stand-in model and a toy classifier for it, with the commands bound to them."""

import json
from dataclasses import replace

import numpy as np

import foldkin
from foldkin.store import Store
from tests.classification.toys import toy_classifier
from tests.stand_in import StandIn, random_domains


class Workbench:
    def __init__(self, folder, store=None):
        self.folder = folder
        self.store = store or folder / "store"
        self.model = StandIn(log=folder / "embedded.log")
        self.domains = random_domains(200)
        self.classifier = self.make_classifier()

    def make_classifier(self, name="toy", first=0, layers=(2, 4)):
        """It accepts the ten domains from `first` on, each as a superfamily of its own."""
        known = list(self.domains.values())[first : first + 10]
        prototypes = np.hstack([self.model.vectors(known, layer) for layer in layers])
        return toy_classifier(prototypes, space=self.model.space(), layers=layers, name=name)

    def model_with(self, **changes):
        return replace(self.model, **changes)

    def embed(self, inputs, **options):
        return self._run(foldkin.embed, inputs, options)

    def annotate(self, inputs, **options):
        return self._run(foldkin.annotate, inputs, {"classifier": self.classifier} | options)

    def _run(self, command, inputs, options):
        summary = self.folder / "summary.json"
        defaults = {"model": self.model, "store": self.store, "summary": summary}
        table = command(inputs, **(defaults | options))
        self.summary = json.loads(summary.read_text())
        return table

    def shards(self, kind):
        shards = Store(self.store).catalog.shards.values()
        return [shard for shard in shards if shard.table.startswith(kind)]

    def path(self, file):
        return self.store / file.key

    def contents(self):
        return {path: path.read_bytes() for path in self.store.rglob("*") if path.is_file()}


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


def as_stored(vectors):
    return vectors.astype(np.float16).astype(np.float32)
