"""A stand-in for the real game: our simulator behind its protocol, with its ways of
hanging.
"""

import contextlib
import operator
import socket
import threading

import numpy as np

from fightingice_bridge.client import wire
from fightingice_bridge.client.frames import ATTACK_PARAMETERS
from fightingice_bridge.game.characters import BUILT_IN, load_character, roster_of
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import NO_ATTACK, new_fight

HOST = "127.0.0.1"
SPARRING = "Sparring"  # the built-in AI, which presses random keys
UNSEEN = 14


def read_exactly(client, length):
    data = b""
    while len(data) < length:
        if not (piece := client.recv(length - len(data))):
            raise EOFError
        data += piece
    return data


def read_block(client):
    return read_exactly(client, int.from_bytes(read_exactly(client, 4), "little"))


def framed(payload):
    return b"\x01" + len(payload).to_bytes(4, "little") + payload


def word_of(keys):
    return (
        keys.A
        + 2 * keys.B
        + 4 * keys.C
        + 8 * keys.U
        + 16 * keys.D
        + 32 * keys.L
        + 64 * keys.R
    )


def write_attack(message, attack, owner, roster):
    if attack["action"] == NO_ATTACK:
        message.empty_flag = True
        return
    move = roster["builds"][owner]["moves"][attack["action"]]
    for column, path in ATTACK_PARAMETERS.items():
        parent, _, name = path.rpartition(".")
        value = bool(move[column]) if name == "down_prop" else int(move[column])
        setattr(
            operator.attrgetter(parent)(message) if parent else message, name, value
        )
    box = message.current_hit_area
    _, _, message.current_frame, box.left, box.right, box.top, box.bottom, *speed = (
        attack.item()
    )
    message.speed_x, message.speed_y = speed
    message.player_number = owner == 0


def frame_of(fight, roster):
    """The wire form of a FIGHT record."""
    frame = wire.State().delayed
    frame.current_frame_number = int(fight["frame"]) - 1
    for index, (player, build) in enumerate(
        zip(fight["players"], roster["builds"], strict=True)
    ):
        (
            hp,
            energy,
            x,
            y,
            speed_x,
            speed_y,
            posture,
            action,
            remaining,
            front,
            control,
            *hits,
        ) = player.item()[:14]
        left, right, top, bottom = build["moves"][action].item()[3:7]
        if not front:
            left, right = int(build["width"]) - right, int(build["width"]) - left
        fighter = frame.character_data.add(
            hp=hp,
            energy=energy,
            speed_x=speed_x,
            speed_y=speed_y,
            state=posture,
            action=action,
            left=x + left,
            right=x + right,
            top=y + top,
            bottom=y + bottom,
            front=bool(front),
            remaining_frame=remaining,
            control=bool(control),
            hit_confirm=bool(hits[0]),
            hit_count=hits[1],
            last_hit_frame=hits[2],
        )
        write_attack(fighter.attack_data, player["attack"], index, roster)
    for shot in fight["projectiles"][: fight["projectile_count"]]:
        write_attack(frame.projectile_data.add(), shot, shot["owner"], roster)
    return frame


class FakeGame:
    """Listens on loopback inside a `with` block.

    `rounds` collects each round's players, keys and HP.
    """

    def __init__(self, *, rounds_per_game=3, frames=60, hp=400, **faults):
        self.rounds_per_game = rounds_per_game
        self.frames = frames
        self.hp = hp
        # texts with which the first requests are refused
        self.refusals = list(faults.pop("refusals", []))
        # frames that are never sent, as to a late client in real time
        self.skipped = faults.pop("skipped", ())
        self.missed_game_ends = faults.pop("missed_game_ends", 0)
        self.freezes_at = faults.pop("freezes_at", None)
        self.dies_at = faults.pop("dies_at", None)
        self.p2_handicap = faults.pop("p2_handicap", 0)
        # the first game begins at once, as on a connection that was abandoned, and our
        # player joins it at this frame, or "never"
        self.joined_at = faults.pop("joined_at", None)
        self.blind = faults.pop("blind", False)
        self.jars = faults.pop("jars", [SPARRING])
        self.undelayed = faults.pop(
            "undelayed", lambda frame: wire.Undelayed(frame=frame).SerializeToString()
        )
        assert not faults
        self._roster = roster_of(*[load_character(None, BUILT_IN)] * 2)
        self.rounds = []
        self.requests = []
        self.joins = threading.Semaphore(0)
        self.frozen = self.probed = False
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._clients = []
        self._players = {}
        self._pending = None
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        # compile before any client is waiting
        step(new_fight(self._roster), self._roster, 0, 0)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        with socket.create_connection((HOST, self.port)) as quitter:
            quitter.sendall(b"\x05")
            self._thread.join(20)
        for each in [self._listener, *self._clients]:
            each.close()

    def _serve(self):
        while True:
            client, _ = self._listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._clients.append(client)
            purpose = client.recv(1)
            self.probed |= not purpose
            if purpose == b"\x05":
                return
            if self.probed or self.frozen:
                continue
            if purpose == b"\x01":
                index = 0 if wire.Join.FromString(read_block(client)).is_p1 else 1
                if index in self._players:
                    with contextlib.suppress(OSError):
                        self._players[index].sendall(b"\x00")
                self._players[index] = client
                self.joins.release()
            else:
                self._answer_request(client)
            if self._pending:
                self._start_if_all_have_joined(*self._pending)

    def _answer_request(self, client):
        run = wire.Run.FromString(read_block(client))
        self.requests.append(run)
        reply = (
            wire.Reply(refused=1, text=self.refusals.pop(0))
            if self.refusals
            else wire.Reply()
        )
        client.sendall(wire.block(reply))
        self._pending = None if reply.refused else (client, run)

    def _start_if_all_have_joined(self, requester, run):
        names = [run.player_1, run.player_2]
        outside = [index for index, name in enumerate(names) if name not in self.jars]
        if self.joined_at == "never":
            self.joined_at = None
            self._pending = None
            requester.sendall(b"\x00")
            return
        if not self._players or any(index not in self._players for index in outside):
            return
        self._pending = None
        try:
            self._play(
                {index: self._players[index] for index in outside},
                names,
                [run.character_1, run.character_2],
            )
        except EOFError:
            self.frozen = True
            return
        for client in [requester, *self._players.values()]:
            with contextlib.suppress(OSError):
                client.sendall(b"\x00")
        self._players = {}

    def _play(self, players, names, characters):
        game = {"max_hps": [400, 400], "character_names": characters, "ai_names": names}
        if self.joined_at is None:
            start = wire.State(kind=wire.Kind.GAME_START, game=game)
            self._send(players, start.SerializeToString())
        # as in the real game, a round's last keys stay down for the next one's first
        # frame
        words = [0, 0]
        for number in range(1, self.rounds_per_game + 1):
            hps = self._play_round(number, players, names, self._roster, words)
            last = number == self.rounds_per_game
            if last and self.missed_game_ends:
                self.missed_game_ends -= 1
                continue
            result = {
                "current_round": number,
                "remaining_hps": hps,
                "elapsed_frame": self.frames,
            }
            kind = wire.Kind.GAME_END if last else wire.Kind.ROUND_END
            self._send(
                players, wire.State(kind=kind, result=result).SerializeToString()
            )

    def _play_round(self, round_number, players, names, roster, words):
        fight = new_fight(roster, self.hp)
        keys = []
        rng = np.random.default_rng(len(self.rounds))
        fight["players"]["hp"][1] -= self.p2_handicap
        frames = [{"empty_flag": True, "current_frame_number": -1}] * UNSEEN
        for number in range(self.frames):
            if number == self.dies_at:
                players.pop(0).close()
            if number == self.freezes_at:
                raise EOFError
            keys.append(tuple(words))
            step(fight, roster, *words)
            frames.append(frame_of(fight, roster))
            frames[-1].current_round = round_number
            if SPARRING in names and number % 4 == 0:
                words[names.index(SPARRING)] = int(rng.integers(128))
            if number == self.joined_at:
                self.joined_at = None
            if number not in self.skipped and self.joined_at is None:
                delayed = {"current_round": -1} if self.blind else frames[number]
                state = wire.State(kind=wire.Kind.FRAME, delayed=delayed)
                self._send(
                    players, state.SerializeToString() + self.undelayed(frames[-1])
                )
                self._read_keys(players, words)
        hps = [max(0, hp) for hp in fight["players"]["hp"].tolist()]
        self.rounds.append({"players": names, "keys": np.array(keys), "hps": hps})
        return hps

    def _send(self, players, payload):
        """A reset is reported only once, so a later read would take it for a close."""
        for index, client in list(players.items()):
            try:
                client.sendall(framed(payload))
            except ConnectionResetError:
                del players[index]
            except OSError:
                pass

    def _read_keys(self, players, words):
        """A reset only removes the player.

        A normal close raises EOFError, which freezes the game.
        """
        for index, client in list(players.items()):
            try:
                words[index] = word_of(wire.Keys.FromString(read_block(client)))
            except ConnectionError:
                del players[index]
