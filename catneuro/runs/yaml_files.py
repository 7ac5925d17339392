"""Reading a YAML file of settings, within limits on its size, depth and aliases."""

import datetime
import reprlib
from pathlib import Path
from typing import Any

import yaml

from catneuro.runs.errors import RunError

MAX_BYTES = 256 << 10
MAX_DEPTH = 20
MAX_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Also refuses a repeated key, which would silently replace a whole section."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        _require_depth(self._depth, self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key must be a name", key.start_mark)
            if key.value in keys:
                raise _problem(f"the key {key.value!r} is repeated", key.start_mark)
            keys.add(key.value)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        """An alias is cheap to read, but counts for all that it stands for."""
        pending = [(node, 1)]
        values = 0
        while pending:
            each, depth = pending.pop()
            _require_depth(depth, each.start_mark)
            children = []
            if isinstance(each, yaml.SequenceNode):
                children = each.value
            elif isinstance(each, yaml.MappingNode):
                children = [value for _, value in each.value]
            values += len(children)
            if values > MAX_VALUES:
                raise _problem(
                    f"with its aliases it has over {MAX_VALUES:,} values, which is the"
                    " limit",
                    each.start_mark,
                )
            pending += [(child, depth + 1) for child in children]
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError) as error:
            kind = node.tag.rpartition(":")[2].replace("timestamp", "date")
            raise _problem(
                f"{reprlib.repr(node.value)} is not a valid {kind}; if it is text, put"
                " it in quotes",
                node.start_mark,
            ) from error
        # No setting is a date, so one can only be a name.
        return node.value if isinstance(value, datetime.date) else value


def _problem(problem: str, mark: yaml.Mark) -> yaml.YAMLError:
    return yaml.YAMLError(f"on line {mark.line + 1}, {problem}.")


def _require_depth(depth: int, mark: yaml.Mark) -> None:
    if depth > MAX_DEPTH:
        raise _problem(f"it is nested over {MAX_DEPTH} deep, which is the limit", mark)


def read_yaml(path: Path) -> Any:
    """The plain values in a file."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise RunError(
            f"{path} is larger than {MAX_BYTES >> 10} KiB, which is the limit for a"
            " file of settings."
        )
    try:
        return yaml.load(content, _Loader)
    except yaml.YAMLError as error:
        cause = str(error).replace('"<byte string>"', str(path))
        raise RunError(f"{path} is not valid YAML in UTF-8: {cause}") from error
