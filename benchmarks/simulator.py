"""Speed of the simulator and of all that is built on it, beside the real game if
FIGHTINGICE_HOME names one.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from catneuro.genome.perceptron import mlp
from catneuro.network.weights import initial_weights
from catneuro.runs.workers import worker_pool
from catneuro.tasks.fighter.players import NetworkPlayer, inputs_of
from catneuro_base.jit import compiled, int64
from fightingice_bridge.arena import BuiltIn
from fightingice_bridge.choices import CHOICE_COUNT
from fightingice_bridge.client import matches as real
from fightingice_bridge.controller import Controller
from fightingice_bridge.environment import VectorFightEnv
from fightingice_bridge.game.characters import Character, load_character, roster_of
from fightingice_bridge.game.rules import step
from fightingice_bridge.game.state import new_fight
from fightingice_bridge.matches import Match
from fightingice_bridge.model import METADATA_KEY, Model
from policy.matchups import matchup_of
from policy.settings import LearnSettings


def best_rate(
    work: Callable[[], float], clock: Callable[[], float] = time.process_time
) -> float:
    """What `work` counts, per second: the best of three runs, after one to compile."""
    rates = []
    for _ in range(4):
        began = clock()
        rates.append(work() / (clock() - began))
    return max(rates[1:])


@compiled
def _replay(
    fights: np.ndarray, rosters: np.ndarray, words: np.ndarray, frames: np.ndarray
) -> None:
    for index in range(len(fights)):
        for frame in range(frames[index]):
            step(
                fights[index],
                rosters[0],
                int64(words[index, frame, 0]),
                int64(words[index, frame, 1]),
            )


def frames_per_cpu_second(character: Character) -> float:
    """Over the keys of 512 different rounds of random play, so that branch prediction
    cannot learn them.
    """
    groups = list(
        Match((BuiltIn.RANDOM,) * 2, (character, character), "7.1").groups(512, "p1", 0)
    )
    words = np.concatenate([group.words for group in groups])
    frames = np.concatenate([group.frames for group in groups])
    rosters = np.array([roster_of(character, character)])
    starts = np.array([new_fight(rosters[0])] * len(frames))

    def work() -> float:
        _replay(starts.copy(), rosters, words, frames)
        return frames.sum()

    return best_rate(work)


def environment_frames_per_cpu_second(game: Path | None) -> float:
    env = VectorFightEnv(256, game=game)
    rng = np.random.default_rng(0)

    def work() -> float:
        _, info = env.reset(seed=0)
        frames = 0
        for _ in range(400):
            before = info["frame"]
            legal = info["action_mask"]
            *_, info = env.step((rng.random(legal.shape, np.float32) * legal).argmax(1))
            frames += (info["frame"] - before).clip(0).sum()
        return frames

    return best_rate(work)


def decision_ms(model: Model, match: Match) -> float:
    """The 99th percentile of `Controller.key`, over the frames in which it runs the
    network.
    """
    controller = Controller(model)
    times = []
    logits = model.logits
    calls = 0

    def counted_logits(slots: np.ndarray, values: np.ndarray) -> np.ndarray:
        nonlocal calls
        calls += 1
        return logits(slots, values)

    model.logits = counted_logits
    for played in next(match.groups(20, "p1", 0)).rounds():
        controller.start_round()
        for fight in played.fights()[1:]:
            calls_before = calls
            began = time.perf_counter()
            controller.key(fight)
            elapsed_s = time.perf_counter() - began
            if calls > calls_before:
                times.append(elapsed_s)
    return 1000 * float(np.percentile(times, 99))


def real_frames_per_cpu_second(model: Model, home: str) -> float:
    """In lockstep between two outside players. Only the game's process is counted."""
    began = os.times()
    results = real.play_launched(
        real.RealMatch(Controller(model), Controller(model), 6, "p1"), home
    )
    ended = os.times()
    seconds = (
        ended.children_user
        + ended.children_system
        - began.children_user
        - began.children_system
    )
    return sum(result.frames for result in results) / seconds


def untrained(character: Character) -> Model:
    matchup = matchup_of(character, character, "7.1", LearnSettings())
    network = mlp(inputs_of(matchup.layout), (36, 40), CHOICE_COUNT)
    player = NetworkPlayer(
        matchup.layout, network, initial_weights(network, np.random.default_rng(0))
    )
    return Model(player.to_onnx({METADATA_KEY: matchup.to_json()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--game",
        type=Path,
        help="a FightingICE folder, for ZEN in place of the built-in fighter",
    )
    parser.add_argument(
        "--model",
        help="a model to play with, in place of an untrained one of 10,000 weights",
    )
    options = parser.parse_args()
    character = load_character(options.game)
    model = Model(options.model) if options.model else untrained(character)
    match = Match((model, model), (character, character), "7.1")

    ours = frames_per_cpu_second(character)
    print(
        f"Simulator, {character.name}: {ours / 1e6:.1f} million frames per CPU-second"
    )
    if options.game and (home := os.environ.get("FIGHTINGICE_HOME")):
        theirs = real_frames_per_cpu_second(model, home)
        print(
            f"The real game in lockstep: {theirs:,.0f} frames per CPU-second, so ours"
            f" is {ours / theirs:,.0f} times"
        )
    else:
        print("The real game: not measured, which needs --game and FIGHTINGICE_HOME")
    print(
        f"VectorFightEnv: {environment_frames_per_cpu_second(options.game) / 1e6:.1f}"
        " million frames per CPU-second"
    )
    with worker_pool(None) as pool:
        rate = best_rate(lambda: match.score(1024, 0, pool).rounds, time.monotonic)
    print(f"Two models: {rate:,.0f} rounds a second")
    print(f"One decision, 99th percentile: {decision_ms(model, match):.3f} ms")


if __name__ == "__main__":
    main()
