"""Sound features mean what their names say, and are the same in every form."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal
import torch

from catneuro.export.onnx_graph import to_onnx
from catneuro.export.runtime import session_of
from catneuro.network.module import NetworkModule
from catneuro.network.network import Network
from catneuro.network.values import Input
from catneuro.network.weights import initial_weights
from catneuro.ops.sound import Cepstrum, Log, MelBands, PowerSpectrum

RATE = 8000


def tones(*hertz):
    times = np.arange(RATE // 2) / RATE
    noise = np.random.default_rng(0).normal(0, 0.003, (len(hertz), len(times)))
    waves = 0.5 * np.sin(2 * np.pi * np.array(hertz)[:, None] * times) + noise
    return waves[:, None].astype(np.float32)


@pytest.mark.parametrize(("frame", "hop"), [(64, 100), (256, 160), (1024, 77)])
def test_features_of_raw_samples_agree_in_numpy_pytorch_and_onnx(frame, hop):
    ops = (
        PowerSpectrum("power", ("x",), frame, hop),
        MelBands("mel", ("power",), 24, RATE),
        Log("log", ("mel",)),
        Cepstrum("mfcc", ("log",), 10),
    )
    samples = tones(250, 1000, 3000)
    samples[0, :, :2000] = 0
    network = Network((Input("x", samples.shape[1:]),), ops)
    weights = initial_weights(network, np.random.default_rng(0))
    expected = samples
    for op in ops:
        expected = op.compute(expected)

    assert network.cost.weights == 0 < network.cost.bytes
    assert expected.dtype == np.float32
    by_torch = NetworkModule(network, weights)(torch.tensor(samples))
    np.testing.assert_allclose(by_torch, expected, atol=2e-3)
    session = session_of(to_onnx(network, weights, {}))
    (by_onnx,) = session.run(None, {"input": samples})
    np.testing.assert_allclose(by_onnx, expected, atol=2e-3)


def test_the_spectrum_and_the_cepstrum_are_those_of_scipy():
    samples = tones(440)
    power = PowerSpectrum("power", ("x",), 256, 160).compute(samples)
    _, _, spectrum = scipy.signal.stft(
        samples[:, 0], nperseg=256, noverlap=96, boundary=None, padded=False
    )
    np.testing.assert_allclose(power, np.abs(128 * spectrum) ** 2, 1e-3, 1e-4)
    cepstrum = Cepstrum("c", ("x",), 5).compute(np.log(power))
    expected = scipy.fft.dct(np.log(power), axis=1, norm="ortho")[:, :5]
    np.testing.assert_allclose(cepstrum, expected, atol=1e-3)


def test_a_higher_tone_lands_in_a_higher_band_and_no_band_is_silent():
    power = PowerSpectrum("power", ("x",), 256, 160).compute(tones(250, 1000, 3000))
    bands = MelBands("mel", ("power",), 20, RATE).compute(power)
    assert bands.sum(2).argmax(1).tolist() == [2, 9, 17]
    assert MelBands("mel", ("power",), 40, RATE).matrix(33).sum(1).min() > 0
