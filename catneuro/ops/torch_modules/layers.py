"""Layers over values of the shape (batch, channels, *positions)."""

import torch
from torch import Tensor, nn


class NormalisedConvolution(nn.Module):
    """A convolution in one or two dimensions, followed by batch normalisation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        **options: object,
    ) -> None:
        super().__init__()
        axes = len(kernel_size)
        convolution = getattr(nn, f"Conv{axes}d")
        self.convolution = convolution(
            in_channels, out_channels, kernel_size, bias=False, **options
        )
        self.norm = getattr(nn, f"BatchNorm{axes}d")(out_channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.convolution(x))


class ChannelStandardiser(nn.Module):
    """Takes a fixed mean off each channel, and divides it by a fixed scale."""

    means: Tensor
    scales: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(channels))
        self.register_buffer("scales", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1,) + (1,) * (x.dim() - 2)
        return (x - self.means.view(shape)) / self.scales.view(shape)


class ChannelsFirstGRU(nn.Module):
    """A GRU over (batch, channels, time). It gives every state, or only the last."""

    def __init__(self, channels: int, width: int, last: bool) -> None:
        super().__init__()
        self.gru = nn.GRU(channels, width, batch_first=True)
        self.last = last

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.gru(x.transpose(1, 2))
        if self.last:
            return states[:, -1]
        return states.transpose(1, 2)


class ChannelMix(nn.Module):
    """A fixed matrix, applied to the channels of (batch, channels, time)."""

    matrix: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.zeros(out_channels, in_channels))

    def forward(self, x: Tensor) -> Tensor:
        return self.matrix @ x


def power_spectrum(samples: Tensor, frame: int, hop: int) -> Tensor:
    """From (batch, channels, samples) to (batch, frequencies, frames)."""
    frames = samples.mean(1).unfold(1, frame, hop)
    window = torch.hann_window(frame, device=samples.device)
    if len(samples) == 0:  # the FFT refuses an empty batch
        return frames[:, :, : frame // 2 + 1].transpose(1, 2)
    spectrum = torch.fft.rfft(frames * window)
    return (spectrum.real.square() + spectrum.imag.square()).transpose(1, 2)
