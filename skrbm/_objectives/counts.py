"""The likelihood of a replicated softmax, for batches of sparse counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from skrbm._arrays import Array, as_like
from skrbm._inference import completion
from skrbm._models.replicated import ReplicatedSoftmax, lengths
from skrbm._objectives.base import Measure
from skrbm._objectives.likelihood import Likelihood
from skrbm._objectives.measures import probe_rows
from skrbm._objectives.topic_start import N_DOCUMENTS, start_topics
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: A document that is more than this many times the mean length is weighted down to
#: that, so that it is not learnt by heart.
MAX_LENGTHS = 5
#: For the first biases, this share of the mean word's count is added to every word's.
SMOOTHING = 0.05


@dataclass
class CountLikelihood(Likelihood):
    """Mean log p(v | its length). The visible means are the words' shares."""

    model: ReplicatedSoftmax
    weight_decay: float = 0.0
    #: The weights decay towards these, their first ones, so each unit keeps its theme.
    themes: Array = 0.0

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        self.stream, self._n_seen, model = spawn(), n_seen, self.model
        sums, layer = data.column_sums()[0], model.visible
        self._length = float(sums.sum() / len(data.rows)) or 1.0
        sums += SMOOTHING * sums.mean() or 1
        share = len(data.rows) / (n_seen + len(data.rows))
        old = layer.means
        layer.means = as_like((1 - share) * old + share * sums / sums.sum(), old)
        if self.is_new:
            model.initialize(self.stream, True, None, False)
            rows = data.rows.subset(N_DOCUMENTS, generator := self.stream.generator())
            seed = int(generator.integers(2**32))
            start_topics(model, cast(Data, data).states(rows), seed)
            self.themes = self.parameters["weights"].copy()
        else:  # Steps would take long to raise a word that the first rows lacked.
            layer.bias += np.log(layer.means / old)

    def measure(self, data: Data, seed: int) -> Measure:
        probes = probe_rows(data, data.rows, seed)
        sets = {"word_log_likelihood": (probes, np.ones(probes.shape[0]))}
        if (rows := data.validation) is not None:
            sets["validation_score"] = data.states(rows.indices), rows.weights
        halved = {k: (X, completion.thinned(X), w) for k, (X, w) in sets.items()}

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            model = self.model.with_arrays(parameters)
            return {
                name: completion.mean_log_probability(model, *own)
                for name, own in halved.items()
            }

        return measure

    def complete(self, batch: Array, stream: Stream, model: object = None) -> Array:
        return batch

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        most = MAX_LENGTHS * self._length
        weight = most / np.maximum(lengths(batch), most) / batch.shape[0]
        positive = self.model.phase(batch)._replace(weight=weight)
        negative = self.algorithm.negative_phase(
            self.model, positive, self.state, self.n_gibbs_steps, stream
        )
        gradients = self.model.gradients(
            positive._replace(visible=batch.toarray()), negative._replace(weight=weight)
        )
        gradients = self.precondition(gradients, positive.hidden.mean(axis=0))
        gradients["weights"] += self.weight_decay * self.themes
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        # The field has this bias once for each word.
        steps[self.model.hidden.bias_name] /= max(self._length, 1)
        super().move(steps)
