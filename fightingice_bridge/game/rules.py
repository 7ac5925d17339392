"""The rules of one frame of FightingICE.

The phases are commands, hits, ageing of attacks, movement, and then collisions with the
other body and the walls. P1 always goes first within a phase and P2 sees the result, so
the game is not quite symmetric.
"""

from typing import Any

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.game.actions import Action, Posture
from fightingice_bridge.game.errors import GameError
from fightingice_bridge.game.hits import apply_hit, connects
from fightingice_bridge.game.keys import remember_word, wanted_action
from fightingice_bridge.game.state import (
    FLOOR,
    MAX_ENERGY,
    MAX_PROJECTILES,
    NO_ATTACK,
    STAGE_WIDTH,
    body,
    centre,
    enter,
    halve,
    on_floor,
    overlap,
    span,
)

_COMBO_FRAMES = 30
_TOO_MANY_PROJECTILES = (
    f"These characters put over {MAX_PROJECTILES} projectiles in flight, the"
    " simulator's limit."
)


@inlined
def in_cancel_window(player: Any, build: Any) -> bool:
    """Return whether the player's move has hit and is far enough on to be cancelled."""
    move = build.moves[player.action]
    return (
        player.hit_confirm != 0
        and move.cancel_frame <= move.length - player.remaining_frames
    )


@inlined
def allowed(player: Any, build: Any, action: int) -> bool:
    """Whether the player may start an action now, with control or as a cancel."""
    wanted = build.moves[action]
    if player.energy < -wanted.entry_energy:
        return False
    if player.control:
        return True
    return (
        in_cancel_window(player, build)
        and build.moves[player.action].cancel_level >= wanted.level
    )


@inlined
def attempt(player: Any, build: Any, action: int) -> None:
    """Start an action if it is allowed."""
    if allowed(player, build, action):
        enter(player, build, action, True)


@inlined
def press(player: Any, build: Any, word: int) -> None:
    """Take a player's key word, and start the action that its input buffer asks for."""
    remember_word(player.keys, word)
    if player.control or player.hit_confirm:
        action = wanted_action(player.keys, player.posture, player.facing_right)
        attempt(player, build, action)


@inlined
def _run_projectiles(fight: Any, roster: Any) -> None:
    """Hit with, move and expire the projectiles.

    Nothing in between reads them, so one pass serves both phases.
    """
    kept = 0
    for slot in range(fight.projectile_count):
        shot = fight.projectiles[slot]
        if connects(shot, fight.players[1 - shot.owner], roster.builds[1 - shot.owner]):
            apply_hit(fight, roster, shot.owner, shot.action)
            continue
        shot.left += shot.speed_x
        shot.right += shot.speed_x
        shot.top += shot.speed_y
        shot.bottom += shot.speed_y
        shot.age += 1
        if shot.age <= roster.builds[shot.owner].moves[shot.action].active:
            if kept != slot:
                fight.projectiles[kept] = shot
            kept += 1
    fight.projectile_count = kept


@inlined
def _strike(fight: Any, roster: Any, owner: int) -> bool:
    """Apply a player's live attack if it connects, and return whether it did."""
    attack = fight.players[owner].attack
    if attack.action == NO_ATTACK:
        return False
    if not connects(attack, fight.players[1 - owner], roster.builds[1 - owner]):
        return False
    apply_hit(fight, roster, owner, attack.action)
    return True


@inlined
def _place_attack(player: Any, build: Any) -> None:
    attack = player.attack
    move = build.moves[attack.action]
    attack.left, attack.right = span(player, build, move.attack_left, move.attack_right)
    attack.top = player.y + move.attack_top
    attack.bottom = player.y + move.attack_bottom


@inlined
def _settle_attack(fight: Any, roster: Any, owner: int, connected: bool) -> None:
    """After the hits: confirm a hit, end a lapsed combo, and age the live attack."""
    player = fight.players[owner]
    build = roster.builds[owner]
    attack = player.attack
    if connected:
        player.hit_confirm = 1
        attack.action = NO_ATTACK
    interrupted = not roster.rules_7_0 and (
        player.posture == Posture.DOWN or player.remaining_frames <= 0
    )
    if interrupted or fight.frame - player.last_hit_frame > _COMBO_FRAMES:
        player.hit_count = 0
    if attack.action != NO_ATTACK:
        _place_attack(player, build)
        attack.age += 1
        if attack.age > build.moves[attack.action].active:
            attack.action = NO_ATTACK


@inlined
def _fall(player: Any, build: Any, rules_7_0: int) -> None:
    """Move a player by its speed, with gravity in the air and friction on the floor."""
    move = build.moves[player.action]
    player.x += player.speed_x
    player.y += player.speed_y
    player.energy = min(player.energy, MAX_ENERGY)
    if not on_floor(player, build):
        player.speed_y = 1 if player.y + move.body_top <= 0 else player.speed_y + 1
        return
    player.speed_x -= (player.speed_x > 0) - (player.speed_x < 0)
    was_airborne = player.posture == Posture.AIR and not rules_7_0
    if was_airborne and not build.moves[Action.LANDING.value].landing:
        enter(player, build, Action.STAND.value, True)
    elif was_airborne or move.landing:
        enter(player, build, Action.LANDING.value, True)
    player.speed_y = 0
    player.y = FLOOR - build.moves[player.action].body_bottom


@inlined
def _next_action(player: Any, build: Any) -> int:
    """Return the action that follows when the present one has run out."""
    if player.action == Action.CHANGE_DOWN:
        return Action.DOWN.value
    if player.action == Action.DOWN:
        return Action.RISE.value
    if player.posture == Posture.AIR or not on_floor(player, build):
        return Action.AIR.value
    return (
        Action.CROUCH.value if player.posture == Posture.CROUCH else Action.STAND.value
    )


@inlined
def _launch(fight: Any, owner: int, build: Any) -> None:
    """Create the current action's attack.

    Harmless actions make one too, a point with no damage.
    """
    player = fight.players[owner]
    move = build.moves[player.action]
    attack = player.attack
    attack.owner = owner
    attack.action = player.action
    attack.age = 0
    attack.speed_x = move.shot_x if player.facing_right else -move.shot_x
    attack.speed_y = move.shot_y
    _place_attack(player, build)
    if move.shot_x + move.shot_y != 0:
        if fight.projectile_count == MAX_PROJECTILES:
            raise GameError(_TOO_MANY_PROJECTILES)
        fight.projectiles[fight.projectile_count] = attack
        fight.projectile_count += 1
        attack.action = NO_ATTACK


@inlined
def _move(fight: Any, roster: Any, index: int) -> None:
    """Move a player, advance its action, and turn it toward the opponent if it can."""
    player = fight.players[index]
    build = roster.builds[index]
    _fall(player, build, roster.rules_7_0)
    player.remaining_frames -= 1
    if player.remaining_frames <= 0:
        enter(player, build, _next_action(player, build), True)
    move = build.moves[player.action]
    if player.remaining_frames == move.length - move.start_up:
        _launch(fight, index, build)
    if player.control:
        other_centre = centre(fight.players[1 - index], roster.builds[1 - index])
        faces_right = centre(player, build) < other_centre
        if faces_right != (player.facing_right != 0):
            shift = 2 * build.pivot - build.width
            player.x += -shift if faces_right else shift
            player.facing_right = faces_right


@inlined
def _push_apart(fight: Any, roster: Any) -> None:
    """Separate the two bodies if they overlap."""
    p1 = fight.players[0]
    p2 = fight.players[1]
    build1 = roster.builds[0]
    build2 = roster.builds[1]
    if not overlap(body(p1, build1), body(p2, build2)):
        return
    if abs(p1.speed_x) > abs(p2.speed_x):
        p2.x += p1.speed_x - p2.speed_x
    elif abs(p1.speed_x) < abs(p2.speed_x):
        p1.x += p2.speed_x - p1.speed_x
    else:
        p1.x += p2.speed_x
        p2.x += p1.speed_x
    if overlap(body(p1, build1), body(p2, build2)):
        gap = centre(p2, build2) - centre(p1, build1)
        shift = 2 if gap > 0 or (gap == 0 and p1.facing_right) else -2
        p1.x -= shift
        p2.x += shift


@inlined
def _keep_on_stage(player: Any, build: Any) -> None:
    left, right, _, _ = body(player, build)
    if right > STAGE_WIDTH or left < 0:
        player.x -= right - STAGE_WIDTH if right > STAGE_WIDTH else left
        if player.action == Action.DOWN:
            player.speed_x = -halve(player.speed_x)


@compiler(_nrt=False)
def finish_frame(fight: Any, roster: Any) -> None:
    """Run all the phases of a frame that come after the commands."""
    _run_projectiles(fight, roster)
    p1_connected = _strike(fight, roster, 0)
    p2_connected = _strike(fight, roster, 1)
    _settle_attack(fight, roster, 0, p1_connected)
    _settle_attack(fight, roster, 1, p2_connected)
    _move(fight, roster, 0)
    _move(fight, roster, 1)
    _push_apart(fight, roster)
    _keep_on_stage(fight.players[0], roster.builds[0])
    _keep_on_stage(fight.players[1], roster.builds[1])
    fight.frame += 1


@compiler(_nrt=False)
def step(fight: Any, roster: Any, p1_word: int, p2_word: int) -> None:
    """Run one frame in place. Deciding that the round is over is the caller's job."""
    press(fight.players[0], roster.builds[0], p1_word)
    press(fight.players[1], roster.builds[1], p2_word)
    finish_frame(fight, roster)
