"""Conversations recorded with the real game, and a server that sends them again."""

import contextlib
import functools
import gzip
import itertools
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.fightingice_bridge.client.fake_game import HOST, read_block, read_exactly

P1_CAPTURE = "p1_three_rounds"
P2_CAPTURE = "p2_two_games_knockout"
_RUN = 0
_QUIT = 3


class Record(NamedTuple):
    connection: int
    from_game: bool
    payload: bytes


@functools.cache
def records_of(shared_game, name):
    records = []
    with gzip.open(shared_game / "captures" / f"{name}.bin.gz") as file:
        while header := file.read(6):
            connection, from_game, length = struct.unpack("<B?I", header)
            records.append(Record(connection, from_game, file.read(length)))
    return [record for record in records if record.connection != _QUIT]


def is_state(record):
    return record.from_game and record.connection != _RUN and len(record.payload) > 1


def states_of(shared_game, name):
    return [
        record.payload[5:]
        for record in records_of(shared_game, name)
        if is_state(record)
    ]


@contextlib.contextmanager
def serving(records):
    """Yields the port, and a future of all that the client sends.

    Payloads go out in pieces of awkward sizes.
    """

    def serve(listener):
        received = []
        clients = {}
        cuts = itertools.cycle([(1, 2), (3, 4), (4, 6), (5, 1400), (2, 9000)])
        with contextlib.ExitStack() as stack:
            for connection, from_game, payload in records:
                if connection not in clients:
                    clients[connection] = client = stack.enter_context(
                        listener.accept()[0]
                    )
                    client.settimeout(20)
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    received.append(read_exactly(client, 1) + read_block(client))
                elif not from_game:
                    received.append(read_block(clients[connection]))
                else:
                    for start, end in itertools.pairwise([0, *next(cuts), None]):
                        # the client leaves at the play connection's end
                        with contextlib.suppress(ConnectionError):
                            clients[connection].sendall(payload[start:end])
        return received

    with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(20)
        yield listener.getsockname()[1], pool.submit(serve, listener)
