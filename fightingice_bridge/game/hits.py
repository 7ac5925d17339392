"""When an attack connects, and what it then does."""

from typing import Any

from catneuro_base.jit import compiler, inlined
from fightingice_bridge.game.actions import Action, AttackType, Posture
from fightingice_bridge.game.state import body, centre, enter, halve, overlap

_UNGUARDED = -1


@inlined
def connects(attack: Any, victim: Any, build: Any) -> bool:
    """Return whether an attack's hitbox touches a victim who is not lying down."""
    box = attack.left, attack.right, attack.top, attack.bottom
    return victim.posture != Posture.DOWN and overlap(box, body(victim, build))


@inlined
def _guard_recovery(action: int, attack_type: int) -> int:
    """Return the guard-stun action if `action` blocks this attack, else _UNGUARDED."""
    if Action.STAND_GUARD_RECOV <= action <= Action.AIR_GUARD_RECOV:
        return action
    stops_high_and_middle = action == Action.STAND_GUARD or action == Action.AIR_GUARD
    if stops_high_and_middle and (
        attack_type == AttackType.HIGH or attack_type == AttackType.MIDDLE
    ):
        return Action.STAND_GUARD_RECOV.value
    if action == Action.CROUCH_GUARD and (
        attack_type == AttackType.HIGH or attack_type == AttackType.LOW
    ):
        return Action.CROUCH_GUARD_RECOV.value
    return _UNGUARDED


@compiler(_nrt=False)
def apply_hit(fight: Any, roster: Any, owner: int, action: int) -> None:
    """Apply the attack that `owner` made with `action` to the other player."""
    attacker = fight.players[owner]
    attacker_build = roster.builds[owner]
    victim = fight.players[1 - owner]
    victim_build = roster.builds[1 - owner]
    move = attacker_build.moves[action]
    is_on_the_left = centre(attacker, attacker_build) <= centre(victim, victim_build)
    direction = 1 if is_on_the_left else -1
    attacker.hit_count += 1
    attacker.last_hit_frame = fight.frame
    combo_bonus = 20 // attacker.hit_count if attacker.hit_count >= 4 else 0

    recovery = _guard_recovery(victim.action, move.attack_type)
    if recovery != _UNGUARDED:
        enter(victim, victim_build, recovery, False)
        victim.hp -= move.guard_damage + combo_bonus
        victim.energy += move.given_energy
        victim.speed_x = halve(direction * move.impact_x)
        victim.remaining_frames = move.guard_stun
        attacker.energy += move.guard_energy
        return

    thrown = move.attack_type == AttackType.THROW
    if thrown and victim.posture == Posture.AIR:
        return
    victim.hp -= move.hit_damage + combo_bonus
    victim.energy += move.given_energy
    attacker.energy += move.hit_energy
    if thrown:
        enter(victim, victim_build, Action.THROW_SUFFER.value, False)
        if attacker.action != Action.THROW_SUFFER:
            enter(attacker, attacker_build, Action.THROW_HIT.value, False)
        return

    cornered = victim.x <= -180 or (victim.x >= 720 and move.shot_x + move.shot_y == 0)
    if cornered and not roster.rules_7_0:
        victim.speed_x = 0
        attacker.speed_x = -direction * move.impact_x
    else:
        victim.speed_x = direction * move.impact_x
    victim.speed_y = move.impact_y
    if move.knock_down:
        enter(victim, victim_build, Action.CHANGE_DOWN.value, False)
        victim.remaining_frames = victim_build.moves[victim.action].length
    else:
        enter(victim, victim_build, Action.STAND_RECOV.value + victim.posture, False)
