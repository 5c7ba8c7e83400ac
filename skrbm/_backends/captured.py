"""Updates on a GPU: one is recorded as a CUDA graph, and the rest replay it."""

import threading
from functools import cached_property
from typing import Any

import array_api_compat
import numpy as np

from skrbm._arrays import Array
from skrbm._objectives.learner import Learner
from skrbm._random import Stream

# PyTorch cannot replay any graph while another thread is recording one.
_GRAPHS = threading.Lock()


class CapturedLearner(Learner):
    """Launches an update as one graph, and not as its dozens of small kernels."""

    # Each run waits for the device once, so runs are long.
    run_elements = 2**24

    @classmethod
    def suits(cls, learner: Learner, batch: Array) -> bool:
        return array_api_compat.is_torch_array(batch) and batch.is_cuda

    @cached_property
    def _recordings(self) -> dict[int, tuple[Any, Array, Array]]:
        """By batch size: the graph, and the batch and the rate that it reads."""
        return {}

    def run(self, states: Array, rates: np.ndarray, stream: Stream) -> None:
        import torch

        size = states.shape[0] // len(rates)
        updates = zip(states.split(size), states.new_tensor(rates), strict=True)
        with _GRAPHS, torch.cuda.device(states.device):
            for next_batch, next_rate in updates:
                if size not in self._recordings:
                    self._update_and_record(
                        next_batch.clone(), next_rate.clone(), stream
                    )
                    continue
                graph, batch, rate = self._recordings[size]
                batch.copy_(next_batch)
                rate.copy_(next_rate)
                graph.replay()

    def _update_and_record(self, batch: Array, rate: Array, stream: Stream) -> None:
        import torch

        from skrbm._backends.torch_kernels import generator

        # A graph has a memory pool of its own, which stays reserved after the graph has
        # gone. Each `partial_fit` would leave one behind.
        torch.cuda.empty_cache()
        graph, current = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        aside = torch.cuda.Stream()
        aside.wait_stream(current)
        with torch.cuda.stream(aside):
            # A real update first, to allocate what must outlive the recording.
            self.update(batch, rate, stream)
            if torch.__version__ < (2, 14):  # Later ones do so themselves, and warn.
                graph.register_generator_state(generator(stream, batch.device))
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.update(batch, rate, stream)
            finally:
                graph.capture_end()
        current.wait_stream(aside)
        self._recordings[batch.shape[0]] = graph, batch, rate
