"""The C routines that many operations need: access to values, and arithmetic.

The exponential and the logarithm are our own. Those of a C library differ in size from
one to the next, and bring in as much code as a small model has weights.
"""

from catneuro.network.c.routine import Routine

FLOAT_BITS = Routine(
    "float_bits",
    inline=True,
    code="""
    typedef union {
        float number;
        int32_t bits;
    } float_bits;

    HELPER int is_missing(float x)
    {
        float_bits given = {x};
        return (given.bits & 0x7FFFFFFF) > 0x7F800000;
    }

    HELPER float clamp(float x, float low, float high)
    {
        return x > low ? (x < high ? x : high) : low;
    }

    /* The nearest whole number, or the even one in a tie. |x| is below 2^22. */
    HELPER int32_t nearest(float x)
    {
        float_bits shifted = {x + 12582912.0f};
        return shifted.bits - 0x4B400000;
    }

    HELPER uint8_t saturate(int32_t x)
    {
    #if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
        return (uint8_t)__builtin_arm_usat(x, 8);
    #else
        return (uint8_t)(x < 0 ? 0 : x > 255 ? 255 : x);
    #endif
    }
    """,
)

ACCESS = Routine(
    "coding",
    inline=True,
    needs=(FLOAT_BITS,),
    code="""
    /* Numbers are floats if the scale is 0. Else each is scale * (byte - zero). */
    typedef struct {
        float scale;
        int32_t zero;
    } coding;

    HELPER float get(const void *x, coding c, int i)
    {
        if (c.scale == 0) return ((const float *)x)[i];
        return c.scale * (float)(((const uint8_t *)x)[i] - c.zero);
    }

    HELPER void put(void *y, coding c, int i, float value)
    {
        if (c.scale == 0) {
            ((float *)y)[i] = value;
        } else {
            int32_t steps = nearest(clamp(value / c.scale, -256, 256));
            ((uint8_t *)y)[i] = saturate(steps + c.zero);
        }
    }
    """,
)

SCALE_CHANNELS = Routine(
    "scale_channels",
    needs=(ACCESS,),
    fields="""
    const float *centres; /* each of the three may be NULL */
    const float *gains;
    const float *shifts;
    coding from;
    coding to;
    int positions;
    int channels;
    int position_step; /* in x; y has the channels last */
    int channel_step;
    """,
    code="""
    /* y = (x - centre) * gain + shift, for each channel. It also serves to copy. */
    ROUTINE void scale_channels(const scale_channels_args *a, const void *x, void *y)
    {
        const coding from = a->from, to = a->to;
        const int count = a->positions * a->channels;
        const int channels = a->channels, step = a->position_step;
        for (int c = 0; c < channels; c++) {
            const float centre = a->centres ? a->centres[c] : 0;
            const float gain = a->gains ? a->gains[c] : 1;
            const float shift = a->shifts ? a->shifts[c] : 0;
            for (int i = c * a->channel_step, o = c; o < count; o += channels) {
                put(y, to, o, (get(x, from, i) - centre) * gain + shift);
                i += step;
            }
        }
    }
    """,
)

EXPONENTIAL = Routine(
    "exponential",
    needs=(FLOAT_BITS,),
    code="""
    /* A power of two, times a Taylor series for the rest. */
    ROUTINE float exponential(float x)
    {
        x = clamp(x, -87, 88);
        const int32_t doublings = nearest(x * 1.44269504f);
        x -= (float)doublings * 0.693359375f;
        x += (float)doublings * 2.12194440e-4f;
        float sum = 1;
        for (int term = 7; term > 0; term--) sum = 1 + sum * x / (float)term;
        float_bits power;
        power.bits = (doublings + 127) << 23;
        return sum * power.number;
    }
    """,
)

LOGARITHM = Routine(
    "logarithm",
    needs=(FLOAT_BITS,),
    code="""
    /* For x above 0: its exponent, and the series of artanh for the rest. */
    ROUTINE float logarithm(float x)
    {
        float_bits rest = {x};
        const int32_t doublings = (rest.bits - 0x3F3504F3) >> 23;
        rest.bits -= doublings * 0x800000;
        const float s = (rest.number - 1) / (rest.number + 1);
        float sum = 0;
        for (int power = 9; power > 0; power -= 2) sum = 2 / (float)power + sum * s * s;
        return (float)doublings * 0.693147181f + s * sum;
    }
    """,
)
