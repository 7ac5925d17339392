"""Sound features. They learn nothing, and let an exported model take raw samples.

The usual chain is `PowerSpectrum`, `MelBands` and `Log`; `Cepstrum` then gives MFCCs.
Each also has a NumPy form, so that a search computes the features once for all rows.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from catneuro.network.c.basics import LOGARITHM
from catneuro.network.c.routine import Routine
from catneuro.network.c.writer import Arguments, arguments
from catneuro.network.cost import Cost
from catneuro.network.errors import NetworkError
from catneuro.network.operation import Op, Parameter, TorchForm, Types
from catneuro.network.values import FLOAT_BYTES, ValueType, Weights
from catneuro.ops.windows import Window, output_positions

if TYPE_CHECKING:
    from torch import Tensor

    from catneuro.network.c.writer import CWriter
    from catneuro.network.onnx_writer import OnnxWriter

_C_BANDS = Routine(
    "mix_bands",
    fields="""
    const float *weights; /* each band's, end to end */
    const uint16_t *firsts; /* the first channel that a band reads */
    const uint16_t *counts;
    int positions;
    int channels;
    int bands;
    """,
    code="""
    ROUTINE void mix_bands(const mix_bands_args *a, const float *x, float *y)
    {
        for (int p = 0; p < a->positions; p++, x += a->channels) {
            const float *weight = a->weights;
            for (int band = 0; band < a->bands; band++) {
                const float *at = x + a->firsts[band];
                float sum = 0;
                for (int i = a->counts[band]; i > 0; i--) sum += *weight++ * *at++;
                *y++ = sum;
            }
        }
    }
    """,
)
_C_SPECTRUM = Routine(
    "spectrum",
    needs=(_C_BANDS,),
    fields="""
    const mix_bands_args *bands; /* what is kept of each frame's spectrum */
    const float *cosines; /* of half a turn, in frame / 2 steps */
    int frame;
    int hop;
    int frames;
    int channels;
    int position_step;
    int channel_step;
    """,
    code="""
    /* Pairs of samples are taken as complex numbers, which halves the transform. */
    ROUTINE void spectrum(const spectrum_args *a, const float *x, float *y, float *z)
    {
        const int frame = a->frame, half = frame / 2, quarter = frame / 4;
        const float *cosine = a->cosines, gain = 0.25f / (float)a->channels;
        float *power = z + frame;
        for (int f = 0; f < a->frames; f++, y += a->bands->bands) {
            for (int n = 0, reversed = 0; n < frame; n++) {
                const float *sample = x + (f * a->hop + n) * a->position_step;
                float sum = 0;
                for (int c = 0; c < a->channels; c++) {
                    sum += sample[c * a->channel_step];
                }
                const float window = 1 - cosine[n > half ? frame - n : n];
                z[reversed + n % 2] = gain * sum * window;
                for (int bit = half; n % 2 && bit > 1; bit >>= 1) {
                    if ((reversed ^= bit) & bit) break;
                }
            }
            for (int span = 2, step = half; span < frame; span *= 2, step /= 2) {
                for (int j = 0, k = 0; j < span; j += 2, k += step) {
                    const float re = cosine[k];
                    const float im = -cosine[k > quarter ? k - quarter : quarter - k];
                    for (int i = j; i < frame; i += 2 * span) {
                        float *p = z + i, *q = p + span;
                        const float u = re * q[0] - im * q[1];
                        const float v = re * q[1] + im * q[0];
                        q[0] = p[0] - u;
                        q[1] = p[1] - v;
                        p[0] += u;
                        p[1] += v;
                    }
                }
            }
            for (int k = 0; k <= half; k++) {
                const float *p = z + (2 * k & (frame - 1));
                const float *q = z + ((frame - 2 * k) & (frame - 1));
                const float sine = cosine[k > quarter ? k - quarter : quarter - k];
                const float u = p[1] + q[1], v = q[0] - p[0];
                const float re = p[0] + q[0] + cosine[k] * u + sine * v;
                const float im = p[1] - q[1] + cosine[k] * v - sine * u;
                power[k] = re * re + im * im;
            }
            mix_bands(a->bands, power, y);
        }
    }
    """,
)
_C_LOG = Routine(
    "floored_log",
    needs=(LOGARITHM,),
    in_place=True,
    fields="float least;\nint count;",
    code="""
    ROUTINE void floored_log(const floored_log_args *a, const float *x, float *y)
    {
        for (int i = 0; i < a->count; i++) y[i] = logarithm(x[i] + a->least);
    }
    """,
)


def _c_bands(matrix: np.ndarray, positions: int) -> Arguments:
    """Of each row, only the run from its first to its last weight is stored."""
    present = matrix != 0
    firsts = present.argmax(1)
    ends = matrix.shape[1] - present[:, ::-1].argmax(1)
    places = np.arange(matrix.shape[1])
    return arguments(
        _C_BANDS,
        weights=matrix[(firsts[:, None] <= places) & (places < ends[:, None])],
        firsts=firsts.astype(np.uint16),
        counts=(ends - firsts).astype(np.uint16),
        positions=positions,
        channels=matrix.shape[1],
        bands=len(matrix),
    )


@dataclass(frozen=True)
class SoundFeature(Op):
    """An operation whose result follows from its attributes alone."""

    def compute(self, x: np.ndarray) -> np.ndarray:
        """Its float32 value for a batch of rows of its source."""
        raise NotImplementedError

    def constant_count(self, inputs: Types) -> int:
        """How many fixed numbers a device must store for it."""
        return 0

    def cost(self, inputs: Types) -> Cost:
        stored = FLOAT_BYTES * self.constant_count(inputs)
        return super().cost(inputs)._replace(bytes=stored)


@dataclass(frozen=True)
class PowerSpectrum(SoundFeature):
    """From (channels, samples) to (frame / 2 + 1 frequencies, frames).

    It averages the channels, cuts frames without padding, multiplies each by a Hann
    window, and gives the squared magnitudes of its Fourier transform.

    Attributes:
        frame: The samples in a frame, a power of two.
        hop: The samples from the start of one frame to the start of the next.

    Example:
        >>> PowerSpectrum("s", ("x",), 256, 160).output([ValueType((1, 8000))]).shape
        (129, 49)
    """

    kind = "power_spectrum"

    frame: int
    hop: int

    @property
    def label(self) -> str:
        return "power spectrum"

    def hann_window(self) -> np.ndarray:
        return np.hanning(self.frame + 1)[:-1].astype(np.float32)

    def output(self, inputs: Types) -> ValueType:
        if self.frame < 4 or self.frame.bit_count() != 1:
            raise NetworkError(
                f"The frame of {self.name!r} must be a power of two from 4 upward, not"
                f" {self.frame}."
            )
        window = Window((self.frame,), (self.hop,), (1,), (0,))
        frames = output_positions(self, window, inputs[0].shape)
        return ValueType((self.frame // 2 + 1, *frames))

    def macs(self, inputs: Types) -> int:
        """For each frame: the window, a real radix-2 transform, and the squares."""
        frames = self.output(inputs).shape[1]
        return frames * self.frame * (round(math.log2(self.frame)) + 2)

    def constant_count(self, inputs: Types) -> int:
        """The window, and the transform's sines and cosines."""
        return 2 * self.frame

    def compute(self, x: np.ndarray) -> np.ndarray:
        samples = x.mean(1, dtype=np.float32)
        frames = np.lib.stride_tricks.sliding_window_view(samples, self.frame, axis=1)
        spectrum = np.fft.rfft(frames[:, :: self.hop] * self.hann_window())
        power = spectrum.real**2 + spectrum.imag**2
        return power.transpose(0, 2, 1).astype(np.float32, copy=False)

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.layers import power_spectrum

        return TorchForm(power_spectrum, {"frame": self.frame, "hop": self.hop})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        samples = graph.node("ReduceMean", *self.sources, axes=(1,))
        samples = graph.node("Transpose", samples, perm=(0, 2, 1))
        spectrum = graph.node("STFT", samples, np.int64(self.hop), self.hann_window())
        power = graph.node("ReduceSumSquare", spectrum, axes=(3,), keepdims=0)
        graph.node("Transpose", power, name=self.name, perm=(0, 2, 1))

    def write_c(self, code: "CWriter") -> None:
        """Bands that follow are summed frame by frame, so no spectrum is kept."""
        x = code.as_it_lies(*self.sources)
        frequencies, frames = code.shapes[self.name]
        readers = code.readers[self.name]
        if len(readers) == 1 and isinstance(readers[0], _FixedMix):
            matrix = code.array(readers[0], "matrix")
            y = code.target(readers[0])
        else:
            matrix = np.eye(frequencies, dtype=np.float32)
            y = code.target(self)
        code.call(
            _C_SPECTRUM,
            x,
            y,
            code.scratch((self.frame + frequencies,)),
            bands=_c_bands(matrix, 1),
            cosines=np.cos(np.linspace(0, np.pi, frequencies)).astype(np.float32),
            frame=self.frame,
            hop=self.hop,
            frames=frames,
            channels=x.channels,
            **x.steps,
        )


@dataclass(frozen=True)
class _FixedMix(SoundFeature):
    """A fixed matrix, the array "matrix", applied to the channels of every frame."""

    def matrix(self, channels: int) -> np.ndarray:
        """A row for each output channel, and a column for each of the source's."""
        raise NotImplementedError

    def _matrix_for(self, inputs: Types) -> np.ndarray:
        shape = inputs[0].shape
        if len(shape) != 2:
            raise NetworkError(
                f"{self.name!r} reads (channels, frames), not the shape {shape}."
            )
        return self.matrix(shape[0])

    def output(self, inputs: Types) -> ValueType:
        return ValueType((len(self._matrix_for(inputs)), inputs[0].shape[1]))

    def parameters(self, inputs: Types) -> dict[str, Parameter]:
        return {"matrix": Parameter(self._matrix_for(inputs).shape, learned=False)}

    def start(self, inputs: Types, rng: np.random.Generator) -> Weights:
        return {"matrix": self._matrix_for(inputs).copy()}

    def constant_count(self, inputs: Types) -> int:
        return int(np.count_nonzero(self._matrix_for(inputs)))

    def macs(self, inputs: Types) -> int:
        return self.constant_count(inputs) * inputs[0].shape[1]

    def compute(self, x: np.ndarray) -> np.ndarray:
        return self.matrix(x.shape[1]) @ x

    def torch_form(self, inputs: Types) -> TorchForm:
        from catneuro.ops.torch_modules.layers import ChannelMix

        return TorchForm(ChannelMix, positional=self._matrix_for(inputs).shape[::-1])

    def write_onnx(self, graph: "OnnxWriter") -> None:
        matrix = graph.stored(self.key("matrix"))
        graph.node("MatMul", matrix, *self.sources, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        bands = _c_bands(code.array(self, "matrix"), x.positions)
        code.call(_C_BANDS, x, code.target(self), **bands.fields)


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 2595 * np.log10(1 + hertz / 700)


@dataclass(frozen=True)
class MelBands(_FixedMix):
    """Sums a power spectrum into triangular bands, evenly spaced on the mel scale.

    Attributes:
        bands: The number of bands.
        sample_rate: The samples in a second. The highest band ends at half of it.
        low_hz: Where the lowest band starts.

    Example:
        >>> MelBands("m", ("s",), 20, 8000).output([ValueType((129, 49))]).shape
        (20, 49)
    """

    kind = "mel_bands"

    bands: int
    sample_rate: float
    low_hz: float = 20.0

    @property
    def label(self) -> str:
        return "mel bands"

    def matrix(self, channels: int) -> np.ndarray:
        if not 0 <= self.low_hz < self.sample_rate / 2:
            raise NetworkError(
                f"Mel bands cannot start at {self.low_hz} Hz when the sample rate is"
                f" {self.sample_rate}."
            )
        mels = _mel(np.linspace(0, self.sample_rate / 2, channels))
        edges, spacing = np.linspace(
            _mel(self.low_hz), mels[-1], self.bands + 2, retstep=True
        )
        distances = np.abs(mels - edges[1:-1, None]) / spacing
        triangles = (1 - distances).clip(0).astype(np.float32)
        # A band too narrow to hold a frequency takes the nearest, and is never silent.
        empty = np.flatnonzero(triangles.max(1) < 1e-6)
        triangles[empty, distances[empty].argmin(1)] = 1
        return triangles


@dataclass(frozen=True)
class Cepstrum(_FixedMix):
    """The first coefficients of the orthonormal cosine transform of the channels.

    Attributes:
        coefficients: How many it gives.

    Example:
        >>> Cepstrum("c", ("log",), 10).output([ValueType((20, 49))]).shape
        (10, 49)
    """

    kind = "cepstrum"

    coefficients: int

    def matrix(self, channels: int) -> np.ndarray:
        orders = np.arange(self.coefficients)[:, None]
        cosines = np.cos(np.pi * orders * (np.arange(channels) + 0.5) / channels)
        cosines[0] /= math.sqrt(2)
        return (math.sqrt(2 / channels) * cosines).astype(np.float32)


def floored_log(x: "Tensor", floor: float) -> "Tensor":
    return (x + floor).log()


@dataclass(frozen=True)
class Log(SoundFeature):
    """The natural logarithm of each entry plus `floor`.

    Attributes:
        floor: It keeps silence finite. The default suits samples between -1 and 1.

    Example:
        >>> Log("l", ("m",), floor=1.0).compute(np.zeros((1, 2), np.float32)).tolist()
        [[0.0, 0.0]]
    """

    kind = "log"

    floor: float = 1e-6

    def compute(self, x: np.ndarray) -> np.ndarray:
        return np.log(x + np.float32(self.floor))

    def torch_form(self, inputs: Types) -> TorchForm:
        return TorchForm(floored_log, {"floor": self.floor})

    def write_onnx(self, graph: "OnnxWriter") -> None:
        floored = graph.node("Add", *self.sources, np.float32(self.floor))
        graph.node("Log", floored, name=self.name)

    def write_c(self, code: "CWriter") -> None:
        x = code.source(*self.sources)
        code.call(_C_LOG, x, code.target(self), least=self.floor, count=x.size)
