"""The rows that a student learns from: real and made-up ones, labelled by a teacher.

A table has too few rows to show a network all that its teacher knows. So rows are made
up between the real ones, much as in MUNGE (Bucilua et al. 2006).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from catneuro.data.encoding import LARGEST, Encoding
from catneuro.data.rows import Rows
from catneuro.export.encoder import encoded
from catneuro.tasks.table.teacher import Teacher
from catneuro.training.flat_features import features_of
from catneuro_base import clock

_REAL_SHARE = 0.2
_MOST_MATES = 1000
_NEIGHBOURS = 10
# A made-up row takes up to this share of its columns from its mate, and its numbers
# move up to this far towards the mate's.
_MOST_SWAPPED = 0.6
_MOST_MOVED = 0.7
# This share of the mates are any row rather than a neighbour, and give so much less.
_STRANGER_SHARE = 0.3
_STRANGER_REACH = 0.4
_CHUNK_CELLS = 1_000_000
_MOST_REAL_CHUNKS = 40  # since lessons copy the rows


@dataclass(frozen=True)
class Lessons:
    """Encoded rows with a teacher's targets.

    Attributes:
        rows: The real rows, which may be repeated, and the made-up ones.
        observed: Their true targets. Those of made-up rows are NaN.
    """

    rows: Rows
    observed: np.ndarray

    @staticmethod
    def joined(parts: Sequence["Lessons"]) -> "Lessons":
        arrays = zip(*(each.rows for each in parts), strict=True)
        observed = np.concatenate([each.observed for each in parts])
        return Lessons(Rows(*map(np.concatenate, arrays)), observed)

    def trusting(self, trust: float) -> Rows:
        """The rows, with that share of each true target in place of the teacher's."""
        corrections = np.nan_to_num(self.observed - self.rows.targets)
        return self.rows._replace(targets=self.rows.targets + trust * corrections)


@dataclass(frozen=True)
class LessonWriter:
    """Makes up rows, and has a teacher label them.

    Attributes:
        encoding: The table's columns.
        matrix: All rows, as `Encoding.matrix` gives them.
        data: The same rows encoded, with the weights that training gives them.
    """

    encoding: Encoding
    matrix: np.ndarray
    data: Rows

    def lessons(
        self,
        teacher: Teacher,
        known: np.ndarray,
        count: int,
        rng: np.random.Generator,
        deadline: float,
    ) -> Lessons:
        """About `count` rows from those `known`, or fewer if time runs out."""
        chunk = max(_CHUNK_CELLS // self.data.dense.shape[1], 1)
        real = []
        shuffled = rng.permutation(known)[: _MOST_REAL_CHUNKS * chunk]
        for start in range(0, len(shuffled), chunk):
            rows = self.data.take(shuffled[start : start + chunk])
            real.append(_labelled(teacher, rows))
            if clock.now() > deadline:
                return Lessons.joined(real)
        wanted = count - max(len(known), round(_REAL_SHARE * count))
        if wanted <= 0:
            return Lessons.joined(real)
        neighbours = self._neighbours(teacher, known, rng)
        made_up: list[Lessons] = []
        for start in range(0, wanted, chunk):
            rows = self._made_up(known, neighbours, min(chunk, wanted - start), rng)
            made_up.append(_labelled(teacher, rows))
            if clock.now() > deadline:
                break
        made = sum(each.rows.size for each in made_up)
        repeats = math.ceil(_REAL_SHARE * made / len(known))
        return Lessons.joined(real * repeats + made_up)

    def _neighbours(
        self, teacher: Teacher, known: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """For each of those rows, the numbers of some whose bins are like its own."""
        inputs = teacher.trainer.problem.lowering.inputs
        bins = teacher.trees.binning(features_of(inputs, self.data.dense[known])).T
        points = bins / np.maximum(bins.std(0), 1e-6)
        mates = rng.permutation(len(known))[:_MOST_MATES]
        search = NearestNeighbors(
            n_neighbors=min(_NEIGHBOURS, len(mates)), algorithm="brute"
        )
        with threadpool_limits(1):  # more threads would break ties differently
            nearest = search.fit(points[mates]).kneighbors(points, None, False)
        return known[mates[nearest]]

    def _made_up(
        self,
        known: np.ndarray,
        neighbours: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> Rows:
        """Encoded rows without targets. Each lies between a real row and a mate."""
        places = rng.integers(len(known), size=count)
        mates = neighbours[places, rng.integers(neighbours.shape[1], size=count)]
        is_stranger = rng.random(count) < _STRANGER_SHARE
        mates[is_stranger] = rng.choice(known, is_stranger.sum())
        reach = np.where(is_stranger, _STRANGER_REACH, 1).astype(np.float32)[:, None]
        theirs = self.matrix[mates]

        columns = self.encoding.columns
        sources, names = pd.factorize(pd.Index([each.source for each in columns]))
        chance = _MOST_SWAPPED * reach * rng.random((count, 1), np.float32)
        is_swapped = rng.random((count, len(names)), np.float32) < chance
        cells = np.where(is_swapped[:, sources], theirs, self.matrix[known[places]])

        is_number = [not each.codes and each.form.kind != "boolean" for each in columns]
        gaps = theirs - cells
        can_move = np.array(is_number) & (np.abs(gaps) < LARGEST / 2)
        moved = _MOST_MOVED * reach * rng.random((count, 1), np.float32)
        cells += np.where(can_move, moved * gaps, 0)

        unknown = np.full((count, self.data.targets.shape[1]), np.nan, np.float32)
        weights = self.data.sample_weight[known[places]]
        rows = Rows.of(cells, unknown)._replace(sample_weight=weights)
        return encoded(self.encoding, rows)


def _labelled(teacher: Teacher, rows: Rows) -> Lessons:
    return Lessons(rows._replace(targets=teacher.targets(rows)), rows.targets)
