/* Runs the test vectors, and returns 0 if the exported code gives every result of the simulator, bit for bit. */
#include "arithmetic.h"
#include "platform.h"
#include "vectors.h"

enum { MOST_SHOWN = 10, BYTES_PER_CODE = NOISYVOTE_CODE_BYTES / NOISYVOTE_INPUTS };

static float features[NOISYVOTE_FEATURES];
static struct noisyvote_inbox inbox;
static const char *group; /* of the vector that is being run */
static unsigned vector, failures;

static void say_number(uint32_t number, const char *after) {
    char digits[11], *first = digits + 10;
    *first = '\0';
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    say(first);
    say(after);
}

static void expect(bool holds, const char *what) {
    if (holds || failures++ >= MOST_SHOWN) return;
    say(group);
    say_number(vector, ": ");
    say(what);
    say(" is not the simulator's\n");
}

static void take_row(const uint32_t *bits) {
    for (unsigned at = 0; at < NOISYVOTE_FEATURES; at++) {
        union single feature;
        feature.bits = bits[at];
        features[at] = feature.value;
    }
}

static void check_combiner(const struct combination *due) {
    union single result;
    const int status = noisyvote_combine(&inbox, &result.value);
    expect(status == (due->answered ? NOISYVOTE_OK : NOISYVOTE_NO_ANSWER), "the combiner's status");
    expect(result.bits == due->result, "the combiner's result");
    for (unsigned word = 0; word < NOISYVOTE_WORDS && due->answered; word++)
        expect(noisyvote_score(&inbox, word) == due->scores[word], "a score");
}

static void check_codes(const struct inference *due, uint8_t *codes) {
    expect(noisyvote_code(features, codes) == NOISYVOTE_OK, "the input coder's status");
    for (unsigned at = 0; at < NOISYVOTE_CODE_BYTES; at++)
        expect(codes[at] == (uint8_t)(due->codes[at / BYTES_PER_CODE] >> at % BYTES_PER_CODE * 8), "an input's code");
}

/* Part by part, as on separate chips, and then in one call if no word is lost. */
static void check_inference(const struct inference *due) {
    uint8_t codes[NOISYVOTE_CODE_BYTES];
    unsigned detected = 0, lost = 0, flagged;
    union single result;
    take_row(due->features);
    check_codes(due, codes);
    noisyvote_clear(&inbox);
    for (unsigned node = 0; node < NOISYVOTE_NODES; node++) {
        noisyvote_word words[NOISYVOTE_WORDS];
        const int status = noisyvote_node_run(noisyvote_nodes[node], codes, words);
        const bool sends = status != NOISYVOTE_DETECTED_ERROR;
        expect(status == due->statuses[node], "a node's status");
        for (unsigned word = 0; word < NOISYVOTE_WORDS && sends; word++)
            expect(words[word] == due->combination.words[node][word], "a word");
        if (sends && !due->combination.lost[node]) noisyvote_receive(&inbox, node, words);
        detected += due->statuses[node] == NOISYVOTE_DETECTED_ERROR;
        lost += due->combination.lost[node];
    }
    check_combiner(&due->combination);
    if (lost) return;
    expect(noisyvote_predict_flagged(features, &result.value, &flagged) == due->status, "the status");
    expect(result.bits == due->combination.result, "the result");
    expect(flagged == detected, "the count of flags");
}

static void check_inferences(void) {
    const struct flip *flip = flips;
    group = "Inference ";
    for (vector = 0; vector < counts.inferences; vector++) {
        bool is_damaged = false;
        for (; flip < flips + counts.flips && flip->inference == vector; flip++, is_damaged = true)
            noisyvote_nodes[flip->node]->memory[flip->bit / 32] ^= (uint32_t)1 << flip->bit % 32;
        check_inference(&inferences[vector]);
        expect((noisyvote_scrub() > 0) == is_damaged, "what the scrubber found");
        expect(!is_damaged || noisyvote_scrub() == 0, "the memory after a scrub");
    }
}

static void check_garbled_words(void) {
    group = "Garbled words ";
    for (vector = 0; vector < counts.garbled; vector++) {
        noisyvote_clear(&inbox);
        for (unsigned node = 0; node < NOISYVOTE_NODES; node++)
            if (!garbled[vector].lost[node]) noisyvote_receive(&inbox, node, garbled[vector].words[node]);
        check_combiner(&garbled[vector]);
    }
}

static void check_refusals(void) {
    float result;
    group = "Bad row ";
    for (vector = 0; vector < counts.refused; vector++) {
        take_row(refused[vector]);
        expect(noisyvote_predict(features, &result) == NOISYVOTE_BAD_INPUT, "the status");
    }
}

static void predict(void) {
    float result;
    noisyvote_predict(features, &result);
}

static void scrub(void) { noisyvote_scrub(); }

static void say_costs(void) {
    uint64_t total = 0;
    struct cost most = {0, 0};
    for (vector = 0; vector < counts.plain; vector++) {
        take_row(inferences[vector].features);
        const struct cost cost = measure(predict);
        total += cost.instructions;
        if (cost.instructions > most.instructions) most.instructions = cost.instructions;
        if (cost.stack_bytes > most.stack_bytes) most.stack_bytes = cost.stack_bytes;
    }
    if (total == 0) return;
    say("An inference took ");
    say_number((uint32_t)(total / counts.plain), " instructions on average and ");
    say_number(most.instructions, " at most, over ");
    say_number(counts.plain, " rows, and ");
    say_number(most.stack_bytes, " bytes of stack.\nA scrub took ");
    say_number(measure(scrub).instructions, " instructions.\n");
}

int main(void) {
    check_inferences();
    check_garbled_words();
    check_refusals();
    if (failures) {
        say_number(failures, " checks FAILED.\n");
        return 1;
    }
    say("All ");
    say_number(counts.inferences + counts.garbled + counts.refused, " vectors passed.\n");
    say_costs();
    return 0;
}
