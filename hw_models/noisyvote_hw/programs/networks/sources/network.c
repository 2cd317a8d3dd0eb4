/* noisyvote_hw/programs/networks gives the formats: graph.py the steps, and parameters.py the words. */
#include "network.h"
#include "walk.h"

/* The description starts with this header. Then come the steps, the columns, the input table and the constants. */
enum { STEPS, COLUMNS, CODES, GAIN, OFFSET, IS_DIFFERENCE, WEIGHT_BITS, TENSOR_BYTES, BANK_WORDS, HEADER = BANK_WORDS + 3 };

enum {
    OPERATOR, INPUT_AT, OTHER_AT, OUTPUT_AT,
    INPUT_HEIGHT, INPUT_WIDTH, INPUT_CHANNELS, HEIGHT, WIDTH, CHANNELS,
    WINDOW_HEIGHT, WINDOW_WIDTH, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, PAD_TOP, PAD_LEFT,
    INPUT_ZERO, OTHER_ZERO, ZERO, LOW, HIGH, CONSTANTS_AT,
    TAPS, BIAS_BITS, SCALES, WEIGHTS_AT, BIASES_AT, SCALES_AT, STEP
};

enum { CONVOLUTION, DEPTHWISE, ADD, AVERAGE_POOL, MAX_POOL, SOFTMAX, LOOK_UP, REORDER };
enum { MULTIPLIER_BITS = 31, SHIFT_BITS = 6, ADD_HEADROOM = 20, SUM_BITS = 12, HAMMING_BITS = 6 };

typedef const NOISYVOTE_ROM int32_t *table;

/* Memory */

/* The data bits that each Hamming check covers. */
static const uint32_t COVERED[HAMMING_BITS] = {0x56AAAD5B, 0x9B33366D, 0xE3C3C78E, 0x03FC07F0, 0x03FFF800, 0xFC000000};

/* One of the three banks, and a place in it from which numbers are read in turn. */
struct bank {
    const volatile uint32_t *cells;
    uint32_t first_bit, word_bits, words;
    uint8_t protection;
    bool is_packed, is_broken;
    uint32_t next_word, left_over; /* the bits of the last word that have not been taken yet */
    unsigned left_over_bits;
};

static bool odd(uint32_t bits) {
    bits ^= bits >> 16;
    bits ^= bits >> 8;
    bits ^= bits >> 4;
    return 0x6996u >> (bits & 15) & 1;
}

/* The 32 bits from this bit of a stored word on. */
static uint32_t bits_at(const struct bank *bank, uint32_t word, uint32_t bit) {
    const uint32_t first = bank->first_bit + word * bank->word_bits + bit;
    const volatile uint32_t *cell = bank->cells + first / 32;
    return first % 32 ? cell[0] >> first % 32 | cell[1] << (32 - first % 32) : cell[0];
}

/* Reads a word through its code. An error that cannot be corrected marks the bank as broken. */
static uint32_t fetch(struct bank *bank, uint32_t at) {
    if (bank->protection == NOISYVOTE_TMR) {
        const uint32_t first = bank->is_packed ? at : 3 * at, gap = bank->is_packed ? bank->words : 1;
        const uint32_t a = bits_at(bank, first, 0), b = bits_at(bank, first + gap, 0);
        return (a & b) | (bits_at(bank, first + 2 * gap, 0) & (a | b));
    }
    const uint32_t data = bits_at(bank, at, 0);
    if (bank->protection == NOISYVOTE_NONE) return data;
    const unsigned check_bits = bank->protection == NOISYVOTE_PARITY ? 1 : HAMMING_BITS + 1;
    const uint32_t stored = bits_at(bank, at, 32);
    const uint32_t checks = bank->is_packed ? stored & ((1u << check_bits) - 1) : stored >> (32 - check_bits);
    const bool is_odd = odd(data ^ checks);
    if (bank->protection == NOISYVOTE_PARITY) {
        bank->is_broken |= is_odd;
        return data;
    }
    /* A single error lies at the one bit that all the failing checks cover, and none of the others. */
    uint32_t suspect = UINT32_MAX;
    for (unsigned check = 0; check < HAMMING_BITS; check++) {
        const bool fails = odd(data & COVERED[check]) != (bool)(checks >> check & 1);
        suspect &= fails ? COVERED[check] : ~COVERED[check];
        bank->is_broken |= fails && !is_odd;
    }
    return data ^ suspect;
}

static void seek(struct bank *bank, int32_t word) {
    bank->next_word = (uint32_t)word;
    bank->left_over = bank->left_over_bits = 0;
}

/* The next number of up to 32 bits, without a sign. */
static uint32_t take(struct bank *bank, unsigned bits) {
    uint64_t both = bank->left_over;
    if (bank->left_over_bits < bits) {
        both |= (uint64_t)fetch(bank, bank->next_word++) << bank->left_over_bits;
        bank->left_over_bits += 32;
    }
    bank->left_over = (uint32_t)(both >> bits);
    bank->left_over_bits -= bits;
    return (uint32_t)both & UINT32_MAX >> (32 - bits);
}

static int32_t take_signed(struct bank *bank, int32_t bits) {
    const uint32_t sign = UINT32_C(1) << (bits - 1);
    return (int32_t)((take(bank, (unsigned)bits) ^ sign) - sign);
}

/* As `take_signed` for each weight, but quicker for those that lie within the last word. */
static void take_weights(struct bank *bank, unsigned bits, int8_t *weights, int32_t count) {
    const uint32_t sign = UINT32_C(1) << (bits - 1), mask = 2 * sign - 1;
    for (const int8_t *end = weights + count; weights < end;) {
        *weights++ = (int8_t)take_signed(bank, (int32_t)bits);
        uint32_t left_over = bank->left_over;
        unsigned left_over_bits = bank->left_over_bits;
        for (; left_over_bits >= bits && weights < end; left_over >>= bits, left_over_bits -= bits)
            *weights++ = (int8_t)(((left_over & mask) ^ sign) - sign);
        bank->left_over = left_over;
        bank->left_over_bits = left_over_bits;
    }
}

static void open_banks(const struct noisyvote_network *network, struct bank *banks) {
    const uint8_t protections[3] = {network->weight_protection, network->bias_protection, network->scale_protection};
    uint32_t first_bit = 0;
    for (unsigned at = 0; at < 3; at++) {
        struct bank *bank = &banks[at];
        const uint8_t protection = protections[at];
        const uint32_t check_bits = protection == NOISYVOTE_PARITY ? 1 : protection == NOISYVOTE_SECDED ? HAMMING_BITS + 1 : 0;
        bank->cells = network->cells;
        bank->first_bit = first_bit;
        bank->word_bits = network->is_packed ? 32 + check_bits : 64;
        bank->words = (uint32_t)network->description[BANK_WORDS + at];
        bank->protection = protection;
        bank->is_packed = network->is_packed;
        bank->is_broken = false;
        first_bit += bank->words * bank->word_bits * (protection == NOISYVOTE_TMR ? 3 : 1);
    }
}

/* Arithmetic. Sums wrap around in 32 bits. */

/* a * b / 2^31, with halves rounded up. */
static int32_t high_product(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (INT32_C(1) << 30)) >> 31); }

/* value / 2^places, with halves rounded away from zero. */
static int32_t rounded_shift(int32_t value, int32_t places) {
    const uint32_t mask = (UINT32_C(1) << places) - 1;
    return (value >> places) + (((uint32_t)value & mask) > (mask >> 1) + (value < 0));
}

static int32_t shifted_left(int32_t value, int32_t places) { return (int32_t)((uint32_t)value << places); }

/* A flipped shift of -32 counts as -31. */
static int32_t scaled(int32_t value, int32_t multiplier, int32_t shift) {
    if (shift > 0) return high_product(shifted_left(value, shift), multiplier);
    return rounded_shift(high_product(value, multiplier), shift < -31 ? 31 : -shift);
}

/* The step's output, for a value without its zero point. */
static int8_t clamped(table step, int32_t value) {
    if (value < step[LOW] - step[ZERO]) return (int8_t)step[LOW];
    return (int8_t)(value > step[HIGH] - step[ZERO] ? step[HIGH] : value + step[ZERO]);
}

/* Steps */

/* Where the input's channels lie under one place of the window, or -1 in the padding. */
static int32_t under_window(table step, int32_t position, int32_t i, int32_t j) {
    const int32_t y = position / step[WIDTH] * step[STRIDE_Y] - step[PAD_TOP] + i * step[DILATION_Y];
    const int32_t x = position % step[WIDTH] * step[STRIDE_X] - step[PAD_LEFT] + j * step[DILATION_X];
    if (y < 0 || y >= step[INPUT_HEIGHT] || x < 0 || x >= step[INPUT_WIDTH]) return -1;
    return step[INPUT_AT] + (y * step[INPUT_WIDTH] + x) * step[INPUT_CHANNELS];
}

static uint32_t weighted_sum(table step, const int8_t *tensors, const int8_t *weights, int32_t position, int32_t channel) {
    const bool is_depthwise = step[OPERATOR] == DEPTHWISE;
    const int32_t depth = is_depthwise ? 1 : step[INPUT_CHANNELS], zero = step[INPUT_ZERO];
    const int32_t offset = is_depthwise ? channel / (step[CHANNELS] / step[INPUT_CHANNELS]) : 0;
    uint32_t sum = 0;
    for (int32_t i = 0; i < step[WINDOW_HEIGHT]; i++) {
        for (int32_t j = 0; j < step[WINDOW_WIDTH]; j++, weights += depth) {
            const int32_t at = under_window(step, position, i, j);
            if (at < 0) continue;
            const int8_t *values = tensors + at + offset;
            for (int32_t tap = 0; tap < depth; tap++) sum += (uint32_t)((values[tap] - zero) * weights[tap]);
        }
    }
    return sum;
}

/* Each channel's weights are read once, into the working memory after the tensors. */
static void convolve(table header, table step, struct bank *banks, int8_t *tensors) {
    int8_t *weights = tensors + header[TENSOR_BYTES];
    int32_t multiplier = 0, shift = 0;
    for (unsigned at = 0; at < 3; at++) seek(&banks[at], step[WEIGHTS_AT + at]);
    for (int32_t channel = 0; channel < step[CHANNELS]; channel++) {
        take_weights(&banks[0], (unsigned)header[WEIGHT_BITS], weights, step[TAPS]);
        const uint32_t bias = (uint32_t)take_signed(&banks[1], step[BIAS_BITS]);
        if (channel < step[SCALES]) {
            multiplier = (int32_t)take(&banks[2], MULTIPLIER_BITS);
            shift = take_signed(&banks[2], SHIFT_BITS);
        }
        for (int32_t position = 0; position < step[HEIGHT] * step[WIDTH]; position++) {
            const int32_t sum = (int32_t)(bias + weighted_sum(step, tensors, weights, position, channel));
            tensors[step[OUTPUT_AT] + position * step[CHANNELS] + channel] = clamped(step, scaled(sum, multiplier, shift));
        }
    }
}

static int8_t pooled(table step, const int8_t *tensors, int32_t position, int32_t channel) {
    int32_t sum = 0, largest = INT8_MIN, count = 0;
    for (int32_t i = 0; i < step[WINDOW_HEIGHT]; i++) {
        for (int32_t j = 0; j < step[WINDOW_WIDTH]; j++) {
            const int32_t at = under_window(step, position, i, j);
            if (at < 0) continue;
            const int8_t value = tensors[at + channel];
            if (value > largest) largest = value;
            sum += value;
            count++;
        }
    }
    const int32_t mean = (sum > 0 ? sum + count / 2 : sum - count / 2) / count;
    return clamped(step, (step[OPERATOR] == MAX_POOL ? largest : mean) - step[ZERO]);
}

static int8_t added(table step, table scales, const int8_t *tensors, int32_t at) {
    const int32_t one = shifted_left(tensors[step[INPUT_AT] + at] - step[INPUT_ZERO], ADD_HEADROOM);
    const int32_t other = shifted_left(tensors[step[OTHER_AT] + at] - step[OTHER_ZERO], ADD_HEADROOM);
    const int32_t sum = scaled(one, scales[0], scales[1]) + scaled(other, scales[2], scales[3]);
    return clamped(step, scaled(sum, scales[4], scales[5]));
}

static void softmax(table step, table exponentials, int8_t *tensors) {
    const int8_t *values = tensors + step[INPUT_AT];
    int32_t largest = INT8_MIN, half = 0, headroom = 1;
    for (int32_t at = 0; at < step[CHANNELS]; at++)
        if (values[at] > largest) largest = values[at];
    for (int32_t at = 0; at < step[CHANNELS]; at++) half += rounded_shift(exponentials[largest - values[at]], SUM_BITS);
    for (; half < INT32_C(1) << 30; half <<= 1) headroom++;

    /* Newton's method for the reciprocal, from 48/17 - 32/17 x, with two integer bits. */
    int32_t estimate = INT32_C(1515870810) + high_product(half, INT32_C(-1010580540));
    for (unsigned round = 0; round < 3; round++)
        estimate += 4 * high_product(estimate, (INT32_C(1) << 29) - high_product(half, estimate));
    const int32_t reciprocal = estimate < INT32_C(1) << 30 ? 2 * estimate : INT32_MAX;
    for (int32_t at = 0; at < step[CHANNELS]; at++) {
        const int32_t share = high_product(reciprocal, exponentials[largest - values[at]]);
        tensors[step[OUTPUT_AT] + at] = clamped(step, rounded_shift(share, SUM_BITS + 23 - headroom));
    }
}

/* One output of a step without weights. */
static int8_t output(table step, table constants, const int8_t *tensors, int32_t at) {
    switch (step[OPERATOR]) {
    case ADD: return added(step, constants, tensors, at);
    case LOOK_UP: return (int8_t)constants[tensors[step[INPUT_AT] + at] - INT8_MIN];
    case REORDER: return tensors[step[INPUT_AT] + constants[at]];
    default: return pooled(step, tensors, at / step[CHANNELS], at % step[CHANNELS]);
    }
}

static int32_t size_of(table step) { return step[HEIGHT] * step[WIDTH] * step[CHANNELS]; }

static table last_step(table header) { return header + HEADER + (header[STEPS] - 1) * STEP; }

bool noisyvote_network_run(const struct noisyvote_network *network, const uint8_t *row) {
    const table header = network->description, columns = last_step(header) + STEP;
    const table input_table = columns + header[COLUMNS], constants = input_table + header[CODES];
    int8_t *tensors = network->scratch;
    struct bank banks[3];
    open_banks(network, banks);
    for (int32_t at = 0; at < header[COLUMNS]; at++) {
        const int32_t code = row[2 * columns[at]] | (int32_t)row[2 * columns[at] + 1] << 8;
        tensors[at] = (int8_t)input_table[code < header[CODES] ? code : header[CODES] - 1];
    }
    for (table step = header + HEADER; step < columns; step += STEP) {
        const table own = constants + step[CONSTANTS_AT];
        if (step[TAPS]) convolve(header, step, banks, tensors);
        else if (step[OPERATOR] == SOFTMAX) softmax(step, own, tensors);
        else for (int32_t at = 0; at < size_of(step); at++) tensors[step[OUTPUT_AT] + at] = output(step, own, tensors, at);
    }
    return !(banks[0].is_broken || banks[1].is_broken || banks[2].is_broken);
}

uint32_t noisyvote_network_sums(const struct noisyvote_network *network) {
    return network->description[IS_DIFFERENCE] ? 1 : (uint32_t)size_of(last_step(network->description));
}

int32_t noisyvote_network_sum(const struct noisyvote_network *network, uint32_t index) {
    const table header = network->description, last = last_step(header);
    const int8_t *values = network->scratch + last[OUTPUT_AT];
    return header[GAIN] * (header[IS_DIFFERENCE] ? values[1] - values[0] : values[index] - last[ZERO]) + header[OFFSET];
}
