// Gives check/predict.c a `predict_in_rtl`, which runs one row through the Verilog as an integrator would.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "Vchip.h"
#include "noisyvote.h"

static Vchip &chip() {
    static Vchip made;
    return made;
}

static void tick() {
    for (int level : {1, 0}) {
        chip().clk = level;
        chip().eval();
    }
}

static void pulse(CData &input) {
    input = 1;
    chip().eval();
    tick();
    input = 0;
    chip().eval();
}

static int64_t scores[NOISYVOTE_WORDS];

static void await(const CData &output) {
    for (long waited = 0; !output; waited++) {
        if (waited > TIME_OUT_CLOCKS) {
            std::fputs("the circuit hangs\n", stderr);
            std::exit(3);
        }
        if (chip().score_valid) scores[chip().score_class] = int64_t(uint64_t(chip().score) << (64 - SCORE_BITS)) >> (64 - SCORE_BITS);
        tick();
    }
}

extern "C" int predict_in_rtl(const float *features, float *result) {
    chip().eval();
    await(chip().ready);
    for (unsigned at = 0; at < NOISYVOTE_FEATURES; at++) {
        chip().feature_at = at;
        std::memcpy(&chip().feature, &features[at], sizeof *features);
        pulse(chip().feature_write);
        await(chip().ready);
    }
    pulse(chip().start);
    await(chip().done);

    *result = noisyvote_fallback;
    if (chip().refused) return NOISYVOTE_BAD_INPUT;
    if (!chip().answered) return NOISYVOTE_NO_ANSWER;
#if NOISYVOTE_CLASSES
    *result = chip().decision;
#else
    *result = noisyvote_prediction(scores[0]);
#endif
    return chip().degraded ? NOISYVOTE_DEGRADED : chip().overflowed ? NOISYVOTE_OVERFLOW : NOISYVOTE_OK;
}
