"""Building C for a Cortex-M4, and running it in QEMU.

It needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

COMPILER = "arm-none-eabi-gcc"
FLAGS = [
    "-O2",
    "-mcpu=cortex-m4",
    "-mthumb",
    "-mfloat-abi=hard",
    "-mfpu=fpv4-sp-d16",
    "-ffunction-sections",
    "-fdata-sections",
]
_QEMU = "qemu-system-arm"
_BOARD = ["-M", "mps2-an386", "-display", "none", "-nic", "none", "-semihosting"]
_INSTRUCTIONS_A_TICK = 40  # the board's clock is 25 MHz, and -icount makes one a ns

_LINKER_SCRIPT = """
MEMORY {
    FLASH : ORIGIN = 0, LENGTH = 4M
    RAM : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .data : { *(.data*) } > RAM
    .bss : { *(.bss*) *(COMMON) } > RAM
}
"""

# Reads rows from a file of the host's, and writes each one's outputs, ticks and stack.
_MAIN = """
#include <stdint.h>
void model_predict(const float *input, float *output);
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define PAINTED 1024

static float input[INPUTS], output[OUTPUTS + 2];

static int host(int operation, const void *block)
{
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

__attribute__((noinline)) static void run(void)
{
    const int from[] = {(int)"in", 1, 2}, to[] = {(int)"out", 5, 3};
    const int read[] = {host(1, from), (int)input, sizeof input};
    const int write[] = {host(1, to), (int)output, sizeof output};
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    REGISTER(0xE000E014) = 0xFFFFFF;
    REGISTER(0xE000E010) = 5;
    while (host(6, read) == 0) {
        for (int i = 1; i <= PAINTED; i++) top[-i] = 0xA5A5A5A5;
        REGISTER(0xE000E018) = 0;
        const uint32_t start = REGISTER(0xE000E018);
        model_predict(input, output);
        output[OUTPUTS] = (float)((start - REGISTER(0xE000E018)) & 0xFFFFFF);
        int depth = PAINTED;
        while (depth && top[-depth] == 0xA5A5A5A5) depth--;
        output[OUTPUTS + 1] = (float)(4 * depth);
        host(5, write);
    }
}

void reset(void)
{
    REGISTER(0xE000ED88) |= 0xF << 20; /* the FPU, before any function that uses it */
    __asm__ volatile("dsb; isb");
    run();
    host(0x18, (void *)0x20026);
}

__attribute__((section(".vectors"), used))
static void (*const vectors[])(void) = {(void (*)(void))0x20400000, reset};
"""
_EMPTY_MODEL = "void model_predict(const float *x, float *y) { (void)x; (void)y; }"


class Measured(NamedTuple):
    """A model's outputs on the emulated board, and what it adds to a program."""

    outputs: np.ndarray
    flash: int
    ram: int
    instructions: int


def missing_tools() -> list[str]:
    return [tool for tool in (COMPILER, _QEMU) if not shutil.which(tool)]


def _link(folder: Path, sources: Sequence[str], options: Sequence[str]) -> np.ndarray:
    """Build a.elf, and return its bytes of flash and of static RAM."""
    linking = ["-nostartfiles", "-Tboard.ld", "-Wl,--gc-sections", "-oa.elf"]
    command = [COMPILER, *FLAGS, *options, "main.c", *sources, *linking, "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    table = subprocess.check_output(["arm-none-eabi-size", "a.elf"], cwd=folder)
    text, data, zeros = map(int, table.splitlines()[1].split()[:3])
    return np.array([text + data, data + zeros])


def measure(
    files: Mapping[str, bytes],
    rows: np.ndarray,
    outputs: int,
    options: Sequence[str] = (),
) -> Measured:
    """Run `model_predict` of model.c on each row. `options` go to the compiler."""
    options = [*options, f"-DINPUTS={rows[0].size}", f"-DOUTPUTS={outputs}"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = {"main.c": _MAIN, "board.ld": _LINKER_SCRIPT, "empty.c": _EMPTY_MODEL}
        for file, text in ours.items():
            (folder / file).write_text(text)
        for file, content in files.items():
            (folder / file).write_bytes(content)
        rows.astype("<f4").tofile(folder / "in")
        without = _link(folder, ["empty.c"], options)
        flash, static = _link(folder, ["model.c"], options) - without
        command = [_QEMU, *_BOARD, "-icount", "shift=0", "-kernel", "a.elf"]
        subprocess.run(
            command, cwd=folder, check=True, timeout=600, capture_output=True
        )
        results = np.fromfile(folder / "out", "<f4").reshape(len(rows), outputs + 2)
    ticks, stack = results[:, outputs:].max(0)
    instructions = _INSTRUCTIONS_A_TICK * int(ticks)
    return Measured(results[:, :outputs], int(flash), int(static + stack), instructions)


def routine_sizes(source: str) -> dict[str, list[int]]:
    """The bytes of code and of stack of each function in that source."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "all.c").write_text(source)
        options = ["-fstack-usage", "-fkeep-static-functions", "-c", "all.c"]
        subprocess.run([COMPILER, *FLAGS, *options], cwd=folder, check=True)
        symbols = subprocess.check_output(
            ["arm-none-eabi-nm", "--size-sort", "all.o"], cwd=folder, text=True
        )
        usage = (folder / "all.su").read_text()
    stacks = {}
    for line in usage.splitlines():
        place, size, _ = line.split("\t")
        stacks[place.rpartition(":")[2]] = int(size)
    sizes = {}
    for line in symbols.splitlines():
        size, _, function = line.split()
        sizes[function] = [int(size, 16), stacks[function]]
    return dict(sorted(sizes.items()))
