"""Reading Parquet and Feather, whose columns keep their types.

Both can pack a vast table into a few bytes, so its size is checked before it is read.
"""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet

from catneuro.data.frames import listed
from catneuro.data.limits import require_bytes, require_size
from catneuro.data.reading.formats import parquet_parts
from catneuro.data.rows import DataError

_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}
_USUAL_VALUE_BYTES = 8


def read_parquet(path: Path) -> pd.DataFrame:
    """A file, or a folder of parts. Folders such as `year=2024` become a column."""
    parts = parquet_parts(path) if path.is_dir() else [path]
    if not parts:
        raise DataError(
            f"{path} is a folder with no Parquet file. Name a table's file."
        )
    schema = _checked_schema(path, parts)
    if not path.is_dir():
        with pyarrow.parquet.ParquetFile(path) as file:
            return _frame(file.read())
    source = [part.as_posix() for part in parts]
    folders = {"partitioning": "hive", "partition_base_dir": path.as_posix()}
    for field in pyarrow.dataset.dataset(source, **folders).schema:
        if field.name not in schema.names:
            schema = schema.append(field)
    return _frame(pyarrow.dataset.dataset(source, schema, **folders).to_table())


def _checked_schema(path: Path, parts: list[Path]) -> pa.Schema:
    """The parts' common schema, if together they are within the limits."""
    stored_bytes = sum(part.stat().st_size for part in parts)
    expanded_bytes = 0
    rows = 0
    schemas: list[pa.Schema] = []
    for part in parts:
        with pyarrow.parquet.ParquetFile(part) as file:
            metadata = file.metadata
            schemas.append(file.schema_arrow)
        if odd := sorted(set(schemas[0].names) ^ set(schemas[-1].names)):
            raise DataError(
                f"{parts[0]} and {part} are not parts of one table: only one has"
                f" {listed(odd)}. Name one file, or a folder with one table's parts."
            )
        rows += metadata.num_rows
        require_size(rows, metadata.num_columns)
        expanded_bytes += _declared_bytes(metadata)
        require_bytes(path, stored_bytes, expanded_bytes)
        expanded_bytes += _repeated_text_bytes(part, metadata)
        require_bytes(path, stored_bytes, expanded_bytes)
    if len(schemas) == 1:
        return schemas[0]
    return pa.unify_schemas(schemas, promote_options="permissive")


def _chunks(
    metadata: pyarrow.parquet.FileMetaData, place: int
) -> list[pyarrow.parquet.ColumnChunkMetaData]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(place) for group in groups]


def _declared_bytes(metadata: pyarrow.parquet.FileMetaData) -> int:
    """The table's size in memory, if each distinct text were held once."""
    total = 0
    for place in range(metadata.num_columns):
        column = metadata.schema.column(place)
        value_bytes = _VALUE_BYTES.get(column.physical_type, _USUAL_VALUE_BYTES)
        value_bytes = max(value_bytes, column.length)
        for chunk in _chunks(metadata, place):
            total += max(chunk.total_uncompressed_size, chunk.num_values * value_bytes)
    return total


def _repeated_text_bytes(part: Path, metadata: pyarrow.parquet.FileMetaData) -> int:
    """The size of the texts that the file stores once, and that many rows may have."""
    names = [
        metadata.schema.column(place).path
        for place in range(metadata.num_columns)
        if metadata.schema.column(place).physical_type == "BYTE_ARRAY"
        and all(chunk.has_dictionary_page for chunk in _chunks(metadata, place))
    ]
    if not names:
        return 0
    with pyarrow.parquet.ParquetFile(part, read_dictionary=names) as file:
        batches = file.iter_batches(columns=names, use_threads=False)
        return sum(_text_bytes(cells) for batch in batches for cells in batch.columns)


def _text_bytes(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        lengths = pc.binary_length(cells.dictionary).take(cells.indices)
        return pc.sum(lengths, min_count=0).as_py()
    if isinstance(cells, pa.StructArray):
        return sum(map(_text_bytes, cells.flatten()))
    return _text_bytes(cells.values) if pa.types.is_nested(cells.type) else 0


def read_feather(path: Path) -> pd.DataFrame:
    """A file in Feather 2, which is Arrow's own file format."""
    stored_bytes = path.stat().st_size
    dataset = pyarrow.dataset.dataset(path, format="feather")
    rows = dataset.count_rows()
    require_size(rows, len(dataset.schema))
    row_bytes = sum(
        each.byte_width
        for each in dataset.schema.types
        if pa.types.is_integer(each) or pa.types.is_floating(each)
    )
    require_bytes(path, stored_bytes, rows * row_bytes)
    batches = []
    expanded_bytes = 0
    with pa.OSFile(str(path)) as file:
        reader = pa.ipc.open_file(file)
        for place in range(reader.num_record_batches):
            batches.append(reader.get_batch(place))
            expanded_bytes += batches[-1].nbytes
            require_bytes(path, stored_bytes, expanded_bytes)
    table = pa.Table.from_batches(batches, reader.schema)
    table.validate(full=True)
    return _frame(table)


def _frame(table: pa.Table) -> pd.DataFrame:
    """An index with a name becomes a column, and the rows are numbered from 1."""
    frame = table.to_pandas(self_destruct=True, split_blocks=True)
    if any(frame.index.names):
        is_also_column = set(frame.index.names) <= set(frame.columns)
        frame = frame.reset_index(drop=is_also_column, allow_duplicates=True)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame.attrs = {}
    return frame
