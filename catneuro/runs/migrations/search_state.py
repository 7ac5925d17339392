"""The search's state as formats 1 and 2 stored it.

They saved it only between generations, with the next one bred. Scores were a loss and
a size, a failure had a loss of 1e10, and fitness was 1 / loss.
"""

import json
from typing import Any

Json = dict[str, Any]

_FAILED = 1e10


def _score(loss: float, size: float) -> Json | None:
    return None if loss >= _FAILED else {"aims": [loss, size]}


def _individual(stored: Json) -> Json:
    return {
        "genome": stored["graph"],
        "score": _score(stored["loss"], stored["size"]),
        "evaluated": stored["evaluated"],
        "parts": stored["modules"],
        "trial": stored["trial"],
    }


def _trial(stored: Json) -> Json:
    score = {"aims": [stored["loss"], stored["size"]]}
    return {"number": stored["number"], "assembly": stored["assembly"], "score": score}


def _population(stored: Json) -> Json:
    earlier_scores = {}
    for name in ("previous", "checkpoint"):
        fitness = stored["game"][name]
        if min(fitness) >= 0:  # it is negative until the game first sets it
            earlier_scores[name] = [
                _score(1 / each, 0) if each else None for each in fitness
            ]
    memories = [[_individual(each) for each in memory] for memory in stored["memories"]]
    return stored | {
        "individuals": [_individual(each) for each in stored["individuals"]],
        "memories": memories,
        "earlier_scores": earlier_scores,
    }


def _deal(blueprint: Json, place: int, species: list[Json]) -> dict[str, int]:
    """Give a blueprint each module that it lacks, from its own place in the species."""
    dealt = {}
    for cell in blueprint["genome"]["cells"].values():
        kind = cell["species"]
        if str(kind) not in blueprint["parts"]:
            module = species[kind]["individuals"][place]
            blueprint["parts"][str(kind)] = module["genome"]
            dealt[str(kind)] = place
    return dealt


def lifted(text: str) -> str:
    """The state's JSON in today's form."""
    stored = json.loads(text)
    populations = [_population(each) for each in stored["populations"]]
    blueprints, *species = populations
    waiting = []
    for place, blueprint in enumerate(blueprints["individuals"]):
        if stored.get("dealt"):
            dealt = stored["dealt"][place]
        else:  # format 1 and random search dealt modules only when asked
            dealt = _deal(blueprint, place, species)
        source = blueprints["sources"][place]
        waiting.append({"individual": blueprint, "source": source, "dealt": dealt})
    best = [_trial(each) for each in stored["best"]]
    state = {
        "populations": populations,
        "asked": stored["generation"] * len(waiting),
        "waiting": waiting,
        "best": best,
        "front": [_trial(each) for each in stored["front"]],
        "observations": [
            [features, _score(loss, size)]
            for features, loss, size in stored.get("observations") or ()
        ],
        "record": best[0]["score"] if best else None,
        "record_generations": stored["generation"] - stored["stale_generations"],
    }
    return json.dumps(state)
