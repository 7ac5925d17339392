"""A signal's task from the files that its config names."""

from dataclasses import replace

from catneuro.data.signals.examples import Examples
from catneuro.data.signals.files import read_examples
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.task import SignalTask, outline_of, signal_task


def read_data(config: SignalConfig) -> Examples:
    """The examples, followed by any that were given to choose on."""
    assert config.data is not None
    examples = read_examples(config.data, config.request)
    if config.validation is None:
        return examples
    request = replace(config.request, form=examples.form)
    return examples.with_validation(read_examples(config.validation, request))


def read_task(config: SignalConfig) -> SignalTask:
    examples = read_data(config)
    return signal_task(config, examples, {"data": outline_of(examples)})
