"""The device and the threads that a job trains on."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager

from catneuro.jobs.config import JobConfig
from catneuro.jobs.errors import JobError
from catneuro.jobs.workers import Stop, worker_pool
from catneuro.training.trainer import Engine


def resolve_device(name: str) -> str:
    if name == "cpu":
        return name
    import torch  # only a GPU needs it this early

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "auto":
        return "cuda" if gpus else "cpu"
    if name in gpus or (name == "cuda" and gpus):
        return name
    raise JobError(f"PyTorch finds no device {name!r} here. Choose from: {', '.join(['cpu', 'auto', *gpus])}.")


@contextmanager
def engine_and_pool(config: JobConfig) -> Iterator[tuple[Engine, Executor]]:
    """However the block ends, training stops at once and no thread is left."""
    engine = Engine(resolve_device(config.device), config.training.engine == "auto", Stop())
    with ExitStack() as stack:
        if not engine.fused:  # the workers already fill the cores
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        pool = stack.enter_context(worker_pool(config.workers))
        stack.callback(engine.stop.set)
        yield engine, pool
