"""A signal's task from the files that its config names."""

from dataclasses import replace

from catneuro.data.signals.examples import Examples
from catneuro.data.signals.files import read_examples
from catneuro.data.signals.labels import read_labels
from catneuro.tasks.signal.config import SignalConfig
from catneuro.tasks.signal.task import SignalTask, outline_of, signal_task


def read_data(config: SignalConfig) -> Examples:
    """The examples, followed by any that were given to choose on."""
    assert config.data is not None
    examples = read_examples(config.data, config.request)
    if config.validation is None:
        return examples
    request = replace(config.request, form=examples.form)
    held = read_examples(config.validation, request)
    if examples.form.windows and held.labels is not None:
        # The labels of the first table had to be read before it was cut.
        _, labels = read_labels(held.labels, config.roles, examples.task)
        held = replace(held, labels=labels)
    return examples.with_validation(held)


def read_task(config: SignalConfig) -> SignalTask:
    examples = read_data(config)
    return signal_task(config, examples, {"data": outline_of(examples)})
