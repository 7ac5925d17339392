"""The game's protobuf messages.

They are described here, so that no generated code ties us to one version of protobuf.
Fields carry the names that pyftg's objects use, so the same code reads a frame from
either. Fields that nothing here needs (audio, screen, the stale projectile slots) are
not described, and the parser passes over them.
"""

import enum
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from fightingice_bridge.game.errors import GameError


class Kind(enum.IntEnum):
    """What a `State` announces.

    Only a frame is answered, and the last round ends with GAME_END alone.
    """

    GAME_START = 1
    FRAME = 3
    ROUND_END = 4
    GAME_END = 5


# One `number:name[:type]` per field. The type is int32 unless given, and a star marks a
# list.
_MESSAGES = {
    "Run": (
        "1:character_1:string 2:character_2:string 3:player_1:string 4:player_2:string"
        " 5:games"
    ),
    "Reply": "1:refused 2:text:string",
    "Join": "1:is_p1:bool 2:name:string",
    "Keys": "1:A:bool 2:B:bool 3:C:bool 4:U:bool 5:R:bool 6:D:bool 7:L:bool",
    # Field 4, the undelayed frame, is left out on purpose: what a player is handed
    # cannot contain it.
    "State": "1:kind 2:is_control:bool 3:delayed:Frame 7:game:Game 8:result:Result",
    "Undelayed": "4:frame:Frame",
    "Game": "1:max_hps:*int32 3:character_names:*string 4:ai_names:*string",
    "Result": "1:current_round 2:remaining_hps:*int32 3:elapsed_frame",
    "Frame": """
        1:character_data:*Fighter 2:current_frame_number 3:current_round
        4:projectile_data:*Attack 5:empty_flag:bool
    """,
    "Box": "1:left 2:right 3:top 4:bottom",
    "Fighter": """
        1:player_number:bool 2:hp 3:energy 4:x 5:y 6:left 7:right 8:top 9:bottom
        10:speed_x 11:speed_y 12:state 13:action 14:front:bool 15:control:bool
        16:attack_data:Attack 17:remaining_frame 18:hit_confirm:bool 22:hit_count
        23:last_hit_frame
    """,
    "Attack": """
        1:setting_hit_area:Box 2:setting_speed_x 3:setting_speed_y
        4:current_hit_area:Box 5:current_frame 6:player_number:bool 7:speed_x
        8:speed_y 9:start_up 10:active 11:hit_damage 12:guard_damage
        13:start_add_energy 14:hit_add_energy 15:guard_add_energy 16:give_energy
        17:impact_x 18:impact_y 19:give_guard_recov 20:attack_type
        21:down_prop:bool 24:empty_flag:bool
    """,
}


def _message_classes() -> dict[str, Any]:
    field_type = descriptor_pb2.FieldDescriptorProto
    scalars = {
        "int32": field_type.TYPE_INT32,
        "bool": field_type.TYPE_BOOL,
        "string": field_type.TYPE_STRING,
    }
    file = descriptor_pb2.FileDescriptorProto(
        name="fightingice_bridge.proto", package="bridge", syntax="proto3"
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for field in fields.split():
            number, name, *given_type = field.split(":")
            written_type = given_type[0] if given_type else "int32"
            element = written_type.lstrip("*")
            message.field.add(
                name=name,
                number=int(number),
                label=(
                    field_type.LABEL_REPEATED
                    if written_type.startswith("*")
                    else field_type.LABEL_OPTIONAL
                ),
                type=scalars.get(element, field_type.TYPE_MESSAGE),
                type_name=None if element in scalars else f".bridge.{element}",
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(
            pool.FindMessageTypeByName(f"bridge.{name}")
        )
        for name in _MESSAGES
    }


_CLASSES = _message_classes()
Run = _CLASSES["Run"]
Reply = _CLASSES["Reply"]
Join = _CLASSES["Join"]
Keys = _CLASSES["Keys"]
State = _CLASSES["State"]
Undelayed = _CLASSES["Undelayed"]


def decode_state(payload: bytes) -> Any:
    """Decode a `State` as a player may see it.

    The undelayed frame is dropped, and is not even kept among the unknown fields.
    """
    state = State.FromString(payload)
    state.DiscardUnknownFields()
    return state


def decode_undelayed(payload: bytes) -> Any:
    """The present `Frame` inside an encoded `State`.

    For match logs only: a player that reads it is cheating.
    """
    try:
        return Undelayed.FromString(payload).frame
    except DecodeError as error:
        raise GameError(
            f"The game sent a present frame that cannot be logged ({error}). Play"
            " without --log."
        ) from None


def keys_message(word: int) -> Any:
    """Make the `Keys` of a key word, whose bits are A, B, C, up, down, left, right."""
    return Keys(**{flag: bool(word >> bit & 1) for bit, flag in enumerate("ABCUDLR")})


def block(message: Any) -> bytes:
    """Encode a message for sending, behind its length in four little-endian bytes."""
    payload: bytes = message.SerializeToString()
    return len(payload).to_bytes(4, "little") + payload
