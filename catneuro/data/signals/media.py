"""Files of sound or pictures, brought to one rate and length, or one size and mode."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps

from catneuro.data.rows import DataError
from catneuro.data.signals.arrays import LOWEST_SAMPLE_RATE
from catneuro.data.signals.examples import Examples, Request, require_size
from catneuro.data.signals.lengths import clip_length, fitted_clip
from catneuro.data.signals.schema import SignalForm

SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3", ".aiff", ".aif")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".pgm")
SUFFIXES = SOUND_SUFFIXES + PICTURE_SUFFIXES

Read = TypeVar("Read")

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width
_HIGHEST_RATE = 16_000
_LONGEST_READ_S = 600
_NAMED_FILES = 10
_WHITE = 255


def _each(paths: Sequence[Path], read: Callable[[Path], Read]) -> Iterator[Read]:
    """Read every file. If some fail, all the rest are tried before they are named."""
    failures = []
    for path in paths:
        try:
            result = read(path)
        except Exception as error:  # the decoders' errors share no base class
            reason = str(error).replace(repr(str(path)), "it")
            failures.append(f"{path}: {reason if path.exists() else 'it is missing'}")
        else:
            if not failures:
                yield result
    if failures:
        lines = failures[:_NAMED_FILES]
        if len(failures) > _NAMED_FILES:
            lines.append(f"and {len(failures) - _NAMED_FILES:,} more")
        heading = "These files cannot be read. Mend them or take them out:"
        raise DataError("\n  ".join([heading, *lines]))


def _sound_form(
    paths: Sequence[Path], request: Request
) -> tuple[SignalForm, list[str]]:
    import soundfile

    headers = list(_each(paths, soundfile.info))
    rates = Counter(each.samplerate for each in headers)
    usual_rate = min(rates.most_common(1)[0][0], _HIGHEST_RATE)
    rate = max(request.reading.sample_rate or usual_rate, LOWEST_SAMPLE_RATE)
    samples = [each.frames * rate / each.samplerate for each in headers]
    length = clip_length(samples, rate, request.reading.seconds)
    notes = []
    if resampled := len(paths) - rates[rate]:
        notes.append(f"Resampled {resampled:,} clips to {rate:,} Hz.")
    if cut := sum(each > length for each in samples):
        notes.append(
            f"Cut {cut:,} longer clips to their loudest {length / rate:.3g} s."
        )
    return SignalForm("sound", (1, length), rate), notes


def _clip(path: Path, form: SignalForm) -> np.ndarray:
    """Its channels are averaged."""
    import soundfile
    from scipy.signal import resample_poly

    with soundfile.SoundFile(path) as file:
        rate = file.samplerate
        samples = file.read(_LONGEST_READ_S * rate, "float32", always_2d=True).mean(1)
    if not len(samples) or not np.isfinite(samples).all():
        raise ValueError("it holds no sound, or samples that are not finite")
    if rate != form.sample_rate:
        samples = resample_poly(samples, form.sample_rate, rate)
    return form.full_scale * fitted_clip(samples[None], form.shape[1])


def _picture_header(path: Path) -> tuple[int, int, bool]:
    """Its height and width when it stands upright, and whether it is grey."""
    with Image.open(path, formats=_FORMATS) as image:
        width, height = image.size
        is_grey = image.mode in _GREY_MODES
        if "exif" in image.info:
            orientation = image.getexif().get(ExifTags.Base.Orientation)
            if orientation in _SIDEWAYS:
                return width, height, is_grey
        return height, width, is_grey


def _picture_form(
    paths: Sequence[Path], request: Request
) -> tuple[SignalForm, list[str]]:
    headers = np.array(list(_each(paths, _picture_header)))
    sizes = headers[:, :2]
    usual = np.median(sizes, 0)
    shrink = min(1.0, request.reading.size / usual.max())
    height, width = (max(2, math.ceil(shrink * side - 0.5)) for side in usual)
    channels = 1 if headers[:, 2].all() else 3
    notes = []
    if resized := int((sizes != (height, width)).any(1).sum()):
        notes.append(f"Resized {resized:,} pictures to {height} by {width}.")
    return SignalForm("picture", (channels, height, width), full_scale=_WHITE), notes


def _picture(path: Path, form: SignalForm) -> np.ndarray:
    """What is transparent becomes white."""
    channels, height, width = form.shape
    with Image.open(path, formats=_FORMATS) as file:
        file.draft(None, (4 * width, 4 * width))  # a large JPEG decodes much faster
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # converting would clip its 16 bits, not scale them
        image = Image.fromarray((np.asarray(image) // 257).clip(0, _WHITE).astype("u1"))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB")
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.atleast_3d(np.asarray(image))
    return np.moveaxis(pixels, 2, 0) * (form.full_scale / _WHITE)


def _kind_of(paths: Sequence[Path], form: SignalForm | None) -> str:
    sounds = [path for path in paths if path.suffix.lower() in SOUND_SUFFIXES]
    if 0 < len(sounds) < len(paths):
        other = next(p for p in paths if p.suffix.lower() not in SOUND_SUFFIXES)
        raise DataError(
            f"There are both sounds and pictures, such as {sounds[0]} and {other}. Keep"
            " only one kind."
        )
    kind = "sound" if sounds else "picture"
    if form and (
        form.kind != kind or (kind == "picture" and form.shape[0] not in (1, 3))
    ):
        raise DataError(
            f"{paths[0]} is a {kind}, but the model takes {form.describe()}."
        )
    return kind


def read_media(paths: Sequence[Path], request: Request) -> Examples:
    """The files, which are all sound or all pictures, as examples without labels."""
    is_sound = _kind_of(paths, request.form) == "sound"
    form = request.form
    notes: list[str] = []
    if form is None:
        form, notes = (_sound_form if is_sound else _picture_form)(paths, request)
    dtype: type = np.float32
    if is_sound and request.form is None:
        dtype = np.float16  # as small as the files, and exact enough to learn from
    elif not is_sound and form.full_scale == _WHITE:
        dtype = np.uint8
    require_size(len(paths), form.shape, np.dtype(dtype).itemsize)
    values: np.ndarray = np.empty((len(paths), *form.shape), dtype)
    decode = _clip if is_sound else _picture
    for number, example in enumerate(_each(paths, lambda path: decode(path, form))):
        values[number] = example
    names = pd.DataFrame({"path": [path.as_posix() for path in paths]})
    return Examples(values, form, names=names, notes=notes)
