import numpy as np
import pytest

from catneuro.data.rows import Rows
from catneuro.ops.signal_cells import Augmentation
from catneuro.training.augmentation import Augmenter

SERIES = (3, 20)
PICTURE = (2, 6, 9)
EVERYTHING = Augmentation(9, 0.1, 0.1, 0.03, 10.0, True, 0.1, 0.1, 0.1, 0.3, 0.3)


def raw(shape):
    return np.random.default_rng(0).integers(1, 200, (32, *shape), np.uint8)


def augmented(genes, values, parts=1, mean=0.0, scale=1.0):
    ones = np.ones(values.shape[1], np.float32)
    augmenter = Augmenter(genes, mean * ones, scale * ones, np.random.default_rng(0))
    labels = Rows.of(values[:, :0], np.eye(len(values), dtype=np.float32))
    chunks = [
        augmenter(values[rows], labels.take(rows), 8)
        for rows in np.split(np.arange(len(values)), parts)
    ]
    dense = np.concatenate([each.dense for each in chunks]).reshape(values.shape)
    return dense, np.concatenate([each.targets for each in chunks])


@pytest.mark.parametrize("shape", [SERIES, PICTURE, (1, 1, 7)])
def test_without_amounts_it_only_standardises(shape):
    values, _ = augmented(Augmentation(), raw(shape), mean=100, scale=50)
    np.testing.assert_allclose(values, (raw(shape) - 100.0) / 50, atol=1e-5)


@pytest.mark.parametrize("shape", [SERIES, PICTURE])
def test_the_size_of_chunks_changes_nothing(shape):
    whole, chunked = (augmented(EVERYTHING, raw(shape), parts) for parts in (1, 4))
    np.testing.assert_array_equal(whole[0], chunked[0])
    np.testing.assert_array_equal(whole[1], chunked[1])


@pytest.mark.parametrize("name", list(EVERYTHING.strengths))
def test_each_amount_changes_the_rows(name):
    genes = Augmentation(**{name: EVERYTHING.strengths[name]})
    for shape in [SERIES] if name == "warp" else [SERIES, PICTURE]:
        values, _ = augmented(genes, raw(shape))
        assert np.abs(values - raw(shape)).max() > 0.05


def test_a_sensor_is_turned_without_changing_its_magnitude():
    values, _ = augmented(Augmentation(rotation=30.0), raw(SERIES))
    lengths = [np.linalg.norm(each, axis=1) for each in (values, raw(SERIES))]
    np.testing.assert_allclose(*lengths, rtol=1e-5)


def test_a_shift_moves_by_whole_steps_within_its_reach():
    ramps = np.tile(np.arange(20), (32, 1, 1))
    moves = augmented(Augmentation(shift=0.1), ramps)[0][:, 0, 10] - 10
    assert set(moves) == {-2, -1, 0, 1, 2}


def test_a_flip_mirrors_some_pictures_left_to_right():
    values, _ = augmented(Augmentation(flip=True), raw(PICTURE))
    kept = np.isclose(values, raw(PICTURE)).all((1, 2, 3))
    mirrored = np.isclose(values, raw(PICTURE)[..., ::-1]).all((1, 2, 3))
    assert (kept ^ mirrored).all()
    assert 8 < mirrored.sum() < 24


def test_mixed_rows_have_their_targets_mixed_alike():
    values, targets = augmented(Augmentation(mixup=0.4), raw(SERIES))
    expected = np.tensordot(targets, raw(SERIES), 1)
    np.testing.assert_allclose(values, expected, rtol=1e-4)
