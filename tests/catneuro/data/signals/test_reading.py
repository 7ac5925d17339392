import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from catneuro.data.roles import Roles
from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import array_examples, is_signal
from catneuro.data.signals.dataset import prepare
from catneuro.data.signals.examples import TEST, TRAIN, Request, SignalReading
from catneuro.data.signals.files import holds_signals, read_examples
from catneuro.data.signals.schema import SignalForm, SignalSchema
from catneuro.data.splits import Holdout
from catneuro.data.targets import Target

HOLDOUT = Holdout(0.2, 0.2, seed=0)


def request(target="label", form=None, group=None, **reading):
    return Request(
        Roles(targets=(target,), group=group), SignalReading(**reading), form
    )


def write_tone(path, hertz=440, seconds=0.2, rate=8000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)
    soundfile.write(path, np.tile(tone[:, None], channels), rate)


def write_picture(path, mode="L", size=(8, 6), colour=200, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new(mode, size, colour).save(path, **options)


def test_integers_stay_integers_and_are_not_copied():
    x = np.zeros((5, 2, 30), np.int16)
    assert array_examples(x, request()).values is x


@pytest.mark.parametrize("shape", [(128, 6), (28, 28), (32, 32, 3), (28, 28, 1)])
def test_channels_in_a_doubtful_place_are_refused(shape):
    with pytest.raises(DataError, match="--channels"):
        array_examples(np.zeros((4, *shape)), request())


@pytest.mark.parametrize(
    ("shape", "channels", "expected"),
    [
        ((128, 6), "last", (6, 128)),
        ((28, 28), "none", (1, 28, 28)),
        ((9, 8, 3), "last", (3, 9, 8)),
        ((40, 32), "first", (40, 32)),
    ],
)
def test_a_stated_layout_also_holds_for_later_data(shape, channels, expected):
    x = np.random.default_rng(0).random((4, *shape), np.float32)
    first = array_examples(x, request(channels=channels))
    again = array_examples(x, request(form=first.form))
    assert first.values.shape[1:] == expected
    np.testing.assert_array_equal(first.values, again.values)
    if channels == "last":
        np.testing.assert_array_equal(first.values[:, 1], x[..., 1])


def test_a_model_refuses_another_shape():
    form = SignalForm("series", (6, 128))
    with pytest.raises(DataError, match="wrong place"):
        array_examples(np.zeros((4, 128, 6)), request(form=form))
    with pytest.raises(DataError, match=r"\(6, 100\)"):
        array_examples(np.zeros((4, 6, 100)), request(form=form))


def test_series_of_any_length_are_stretched_and_gaps_filled():
    ramps = [np.linspace(0, 1, length)[None] for length in (10, 20, 40)]
    ramps[1][0, 5] = np.nan
    assert is_signal(ramps)
    padded = np.full((3, 1, 40), np.nan)
    for row, ramp in zip(padded, ramps, strict=True):
        row[:, : ramp.shape[1]] = ramp
    for data in (ramps, padded):
        examples = array_examples(data, request())
        assert examples.form.stretched
        expected = np.tile(np.linspace(0, 1, 20), (3, 1, 1))
        np.testing.assert_allclose(examples.values, expected, atol=1e-6)


@pytest.mark.parametrize("bad", [np.inf, 1e300])
def test_infinity_is_refused_with_its_row(bad):
    x = np.zeros((4, 2, 20))
    x[2, 1, 3] = bad
    with pytest.raises(DataError, match="Example 2"):
        array_examples(x, request())


def test_an_npz_keeps_its_parts_groups_and_labels(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(
        tmp_path / "a.npz",
        X_train=rng.random((30, 2, 20)),
        y_train=np.arange(30) % 2,
        groups_train=np.arange(30) // 5,
        x_test=rng.random((4, 2, 20)),
        y_test=np.arange(4) % 2,
        classes=["sit", "run"],
    )
    examples = read_examples(tmp_path / "a.npz", request())
    dataset = prepare(examples, request().roles, HOLDOUT)
    assert dataset.schema.target.classes == (0, 1)
    train, validation, test = dataset.division.folds[0]
    assert test.tolist() == [30, 31, 32, 33]
    assert not set(train // 5) & set(validation // 5)


def test_many_numbered_classes_are_no_regression(tmp_path):
    x = np.random.default_rng(0).random((120, 1, 20))
    for y, task in (
        (np.arange(120) % 30, "classification"),
        (x[:, 0, 0], "regression"),
    ):
        np.savez(tmp_path / "a.npz", x=x, y=y)
        examples = read_examples(tmp_path / "a.npz", request())
        assert prepare(examples, request().roles, HOLDOUT).schema.target.task == task


def test_faulty_npz_files_are_refused(tmp_path):
    path = tmp_path / "a.npz"
    x = np.zeros((4, 1, 20))
    for arrays, fault in (
        ({"x": np.array([{}], object), "y": [1]}, "Python objects"),
        ({"other": x}, "'other'"),
        ({"x": x}, "no labels"),
        ({"x": x, "y": [1, 2]}, "does not go with"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(DataError, match=fault):
            read_examples(path, request())
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(DataError, match="cannot be read"):
        read_examples(path, request())


def test_ts_files_with_gaps_unequal_lengths_and_a_test_file(tmp_path):
    head = "# about\n@problemName a\n@classLabel true 1 2\n@data\n"
    (tmp_path / "a_TRAIN.ts").write_text(
        head + "1,?,3:4,5,6:1.0\n1,2,3,4,5:0,0,0,0,0:2\n"
    )
    (tmp_path / "a_TEST.ts").write_text(head + "1,2,3:1,2,3:1\n")
    examples = read_examples(tmp_path / "a_TRAIN.ts", request())
    assert examples.labels["label"].tolist() == ["1", "2", "1"]
    assert examples.parts.tolist() == [TRAIN, TRAIN, TEST]
    assert examples.values[:2, 0].tolist() == [[1, 2, 3], [1, 3, 5]]
    (tmp_path / "b.ts").write_text(head + "1,2,3:1\n1,x,3:2\n")
    with pytest.raises(DataError, match="Line 6"):
        read_examples(tmp_path / "b.ts", request())


def test_clips_of_any_rate_length_and_channels_keep_their_pitch(tmp_path):
    write_tone(tmp_path / "a/1.wav")
    write_tone(tmp_path / "a/2.wav", seconds=0.1)
    write_tone(tmp_path / "b/1.WAV", rate=22_050, channels=2)
    write_tone(tmp_path / "_background_noise_/1.wav", seconds=3)
    (tmp_path / "a/._1.wav").write_bytes(b"hidden")
    (tmp_path / "README").write_text("words")
    examples = read_examples(tmp_path, request())
    assert examples.form == SignalForm("sound", (1, 1600), 8000)
    assert examples.labels["label"].tolist() == ["a", "a", "b"]
    spectra = np.abs(np.fft.rfft(examples.values[:, 0].astype(float)))
    assert (5 * spectra.argmax(1) == 440).all()


@pytest.mark.parametrize(
    "name", ["{speaker}_nohash_{take}", "{label}_{speaker}_{take}", "{speaker}/{take}"]
)
@pytest.mark.parametrize("speakers", [["ann", "bo", "cy", "di"], ["01", "02", "03"]])
def test_speakers_are_found_in_names_and_kept_together(tmp_path, name, speakers):
    hertz = iter(range(100, 1000, 10))
    for label in ("go", "turn_left"):
        for speaker in speakers:
            for take in range(3):
                stem = name.format(speaker=speaker, take=take, label=label)
                write_tone(tmp_path / label / f"{stem}.wav", next(hertz), 0.02)
    examples = read_examples(tmp_path, request())
    assert set(examples.groups) == set(speakers)
    split = prepare(examples, request().roles, HOLDOUT).division.folds[0]
    assert sum(len(set(examples.groups[part])) for part in split) == len(speakers)


def test_pictures_of_any_size_and_mode(tmp_path):
    write_picture(tmp_path / "train/a/grey.png")
    write_picture(tmp_path / "train/a/deep.png", "I;16", colour=200 * 257)
    write_picture(tmp_path / "train/b/large.jpg", "RGB", (80, 60), (200, 200, 200))
    write_picture(tmp_path / "test/b/clear.png", "RGBA", colour=(0, 0, 0, 55))
    examples = read_examples(tmp_path, request())
    assert examples.values.shape == (4, 3, 6, 8)
    assert examples.values.dtype == np.uint8
    assert np.abs(examples.values.astype(int) - 200).max() <= 2
    assert sorted(examples.parts) == [TRAIN, TRAIN, TRAIN, TEST]


def test_a_sideways_photograph_is_stood_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    write_picture(tmp_path / "a/1.jpg", exif=exif)
    assert read_examples(tmp_path, request()).form.shape == (1, 8, 6)


@pytest.mark.parametrize("suffix", ["wav", "png"])
def test_every_unreadable_file_is_named(tmp_path, suffix):
    (write_tone if suffix == "wav" else write_picture)(tmp_path / f"a/good.{suffix}")
    (tmp_path / f"a/empty.{suffix}").write_bytes(b"")
    (tmp_path / f"a/text.{suffix}").write_text("no such thing")
    with pytest.raises(DataError, match=r"(?s)empty.*text") as refusal:
        read_examples(tmp_path, request())
    assert "good" not in str(refusal.value)


def test_a_table_of_paths_is_told_from_a_table_that_mentions_pictures(tmp_path):
    for number in range(4):
        write_picture(tmp_path / f"images/{number}.png", colour=number)
    frame = pd.DataFrame({"kind": list("abab"), "speaker": list("xxyy")})
    frame["file"] = [f"images\\{number}.png" for number in range(4)]
    frame.to_csv(tmp_path / "files.csv", index=False)
    frame["file"] = "https://example.org/a.png"
    frame.to_csv(tmp_path / "plain.csv", index=False)
    assert holds_signals(tmp_path / "files.csv", request("kind"))
    assert not holds_signals(tmp_path / "plain.csv", request("kind"))
    examples = read_examples(tmp_path / "files.csv", request("kind"))
    assert examples.values[:, 0, 0, 0].tolist() == [0, 1, 2, 3]
    assert examples.groups.tolist() == list("xxyy")
    (tmp_path / "images/2.png").unlink()
    with pytest.raises(DataError, match=r"2\.png: it is missing"):
        read_examples(tmp_path / "files.csv", request("kind"))


def recordings():
    """Each reading tells its subject, its label and its stretch of time."""
    frame = pd.DataFrame({"subject": np.repeat([1, 2], 75)})
    frame["label"] = np.tile(np.repeat(["sit", "run", "sit"], 25), 2)
    frame["timestamp"] = np.arange(150) % 75 + 1000 * (np.arange(150) % 75 > 62)
    stretch = (frame["timestamp"] > 1000) + 2 * (np.arange(150) // 25)
    return frame.assign(a=stretch, b=np.random.default_rng(0).integers(99, size=150))


@pytest.mark.parametrize("order", ["as recorded", "interleaved", "shuffled"])
def test_no_window_spans_a_change_or_a_pause(tmp_path, order):
    frame = recordings()
    if order == "interleaved":
        frame = frame.sort_values("timestamp", kind="stable")
    elif order == "shuffled":
        frame = frame.sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "long.csv", index=False)
    examples = read_examples(tmp_path / "long.csv", request(window=10, stride=5))
    assert examples.form.windows.columns == ("a", "b")
    assert examples.values.shape == (2 * (4 + 4 + 1 + 1), 2, 10)
    assert examples.values.dtype == np.int16
    assert (np.ptp(examples.values[:, 0], axis=1) == 0).all()
    is_run = examples.values[:, 0, 0] % 6 == 2
    assert (examples.labels["label"] == "run").tolist() == is_run.tolist()
    assert set(examples.groups) == {"1", "2"}


def test_a_model_cuts_a_table_without_labels_as_it_was_trained(tmp_path):
    recordings().to_csv(tmp_path / "long.csv", index=False)
    form = read_examples(tmp_path / "long.csv", request(window=10)).form
    recordings()[["b", "a"]][:25].to_csv(tmp_path / "new.csv", index=False)
    examples = read_examples(tmp_path / "new.csv", request(form=form), False)
    assert examples.names["first_row"].tolist() == [2, 7, 12, 17]
    assert examples.values[0, 1].tolist() == recordings()["b"][:10].tolist()
    with pytest.raises(DataError, match="longest stretch has 25"):
        read_examples(tmp_path / "long.csv", request(window=26))


def test_sizes_beyond_the_limits_are_refused():
    huge = np.broadcast_to(np.uint8(0), (20_000, 3, 500, 500))
    with pytest.raises(DataError, match="limit is 8 GB"):
        array_examples(huge, request())


def test_a_description_has_a_version():
    schema = SignalSchema(SignalForm("series", (1, 9)), Target(("y",), "regression"))
    assert SignalSchema.from_json(schema.to_json(), "it") == schema
    with pytest.raises(DataError, match="newer"):
        SignalSchema.from_json('{"version": 99}', "it")
