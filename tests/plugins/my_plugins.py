"""Games and a knowledge source as a user would write them."""

from collections import Counter


class Imitate:
    """Listing 5-2: take the commonest source among the neighbours who improved."""

    def play(self, player, neighbours, rng):
        improved = player.fitness > player.previous_fitness
        return [player.source if improved else None for _ in neighbours]

    def payoff(self, player, played, received, rng):
        votes = Counter(source for source in received if source is not None)
        commonest = [source for source in votes if votes[source] == max(votes.values())]
        return rng.choice(commonest) if commonest else player.source

    def outcome(self, players, payouts, rng):
        return payouts


class Midpoint:
    """Go halfway to one of the accepted."""

    exploration = 2

    def influence(self, point, accepted, rng):
        return (point + rng.choice(accepted)) / 2


class Grudge(Imitate):
    """Move on to the next source after every third setback, which takes a memory."""

    def payoff(self, player, played, received, rng):
        player.memory["setbacks"] = player.memory.get("setbacks", 0) + (
            played[0] is None
        )
        return (
            player.memory["setbacks"] // 3 % player.n_sources
            or player.number % player.n_sources
        )


class OutOfRange(Imitate):
    def outcome(self, players, payouts, rng):
        return [player.n_sources for player in players]


class Thrift:
    """For graphs: remember the smallest of the accepted, and prune it."""

    operations = {"toggle_connection": 2, "mutate_parameter": 1}  # noqa: RUF012

    def accept(self, memory, accepted):
        return [min([*memory, *accepted], key=lambda individual: individual.size)]

    def influence(self, members, memory, rng):
        return [(memory[0], member) for member in members]
