/* The node: answers the requests that docs/reference/protocol.md describes, one at a time. */
#include "board.h"
#include "frame.h"
#include "network.h"
#include "scrubber.h"
#include "walk.h"

#define MAX_NODES 1024u

enum { VERSION = 2, REPLY = 0x80, MAX_VALUE_BITS = 32, MAX_FEATURES = 1024, MAX_VERTICES = 16384 };
enum command { HELLO = 1, RESET, DEFINE, LOAD, READ, FLIP, INFER, SCRUB, DEFINE_NETWORK, CATEGORIES };
enum status { OK, UNKNOWN_COMMAND, NOT_RESET, BAD_ARGUMENT };

struct request {
    uint8_t sequence, command;
    bool repeated; /* it has the sequence number of the request before it */
    const uint8_t *arguments;
    uint32_t length; /* of the arguments */
};

/* What all the nodes of a device share. */
struct format {
    uint16_t features;
    uint8_t value_bits, protection;
    uint16_t category_inputs;
};

struct node {
    uint32_t address;
    union {
        struct {
            uint16_t vertices, depth;
        };
        uint32_t description;
    };
    uint16_t trees;      /* 0 for a network */
    uint8_t protections; /* of a network: two bits for each bank */
};

static struct format format; /* no features until the first RESET */
static struct node nodes[MAX_NODES];
static uint32_t node_count;
static uint32_t scratch_at; /* networks run in turn, so they share their working memory */

static uint32_t capacity(void) {
    const uint32_t working = (uint32_t)(memory_end - memory), copied = (uint32_t)(intact_end - intact);
    return working < copied ? working : copied;
}

static bool fits(uint32_t address, uint32_t words) { return address <= capacity() && words <= capacity() - address; }

static uint32_t argument(const struct request *request, uint32_t at, unsigned bytes) {
    uint32_t value = 0;
    while (bytes--) value = value << 8 | request->arguments[at + bytes];
    return value;
}

/* Opens the reply, and says whether the command is to be carried out. */
static bool answer(const struct request *request, enum status status) {
    frame_open();
    frame_put(request->sequence, 1);
    frame_put(request->command | REPLY, 1);
    frame_put(status, 1);
    return status == OK;
}

static bool accept(const struct request *request, bool valid) { return answer(request, valid ? OK : BAD_ARGUMENT); }

static void hello(const struct request *request) {
    if (!accept(request, request->length == 0)) return;
    frame_put(VERSION, 1);
    frame_put((1u << NOISYVOTE_PROTECTIONS) - 1, 1);
    frame_put(MAX_VALUE_BITS, 1);
    frame_put(board_counts_cycles, 1);
    frame_put(MAX_FEATURES, 2);
    frame_put(MAX_NODES, 2);
    frame_put(capacity(), 4);
    frame_put(REQUEST_BYTES, 2);
}

static void reset(const struct request *request) {
    struct format asked = {(uint16_t)argument(request, 0, 2), request->arguments[2], request->arguments[3], 0};
    bool valid = request->length == 4 && asked.features >= 1 && asked.features <= MAX_FEATURES &&
                 asked.value_bits >= 1 && asked.value_bits <= MAX_VALUE_BITS &&
                 asked.protection < NOISYVOTE_PROTECTIONS;
    if (!accept(request, valid)) return;
    format = asked;
    node_count = 0;
    scrubber_reset();
}

static void categories(const struct request *request) {
    const uint32_t first = argument(request, 0, 2);
    if (!accept(request, request->length == 2 && first < format.features)) return;
    format.category_inputs = (uint16_t)(format.features - first);
}

static void define(const struct request *request) {
    uint32_t address = argument(request, 0, 4), slot = argument(request, 4, 2), vertices = argument(request, 6, 2);
    uint32_t trees = argument(request, 8, 2), depth = argument(request, 10, 2);
    uint32_t words = vertices * (format.protection == NOISYVOTE_TMR ? 3 : 1);
    bool valid = request->length == 12 && slot <= node_count && slot < MAX_NODES && vertices <= MAX_VERTICES &&
                 trees >= 1 && trees <= vertices && depth < vertices && fits(address, words);
    if (!accept(request, valid)) return;
    nodes[slot] = (struct node){address, .vertices = (uint16_t)vertices, .depth = (uint16_t)depth, .trees = (uint16_t)trees};
    node_count = slot + 1;
}

/* The description is trusted, as code is. */
static void define_network(const struct request *request) {
    const uint32_t address = argument(request, 0, 4), slot = argument(request, 4, 2);
    const uint32_t description = argument(request, 9, 4), scratch = argument(request, 13, 4);
    const uint8_t *codes = request->arguments + 6;
    bool valid = request->length == 17 && slot <= node_count && slot < MAX_NODES && format.value_bits <= 16 &&
                 (codes[0] | codes[1] | codes[2]) < NOISYVOTE_PROTECTIONS && fits(address, 1) &&
                 fits(description, 1) && fits(scratch, 1);
    if (!accept(request, valid)) return;
    const uint8_t protections = (uint8_t)(codes[0] | codes[1] << 2 | codes[2] << 4);
    nodes[slot] = (struct node){address, .description = description, .protections = protections};
    scratch_at = scratch;
    node_count = slot + 1;
}

/* LOAD and FLIP. A FLIP that is asked again because its reply was lost must not undo itself. */
static void store(const struct request *request) {
    uint32_t address = argument(request, 0, 4);
    if (!accept(request, request->length % 8 == 4 && fits(address, request->length / 8))) return;
    for (uint32_t at = 4; at < request->length; at += 8, address++) {
        uint64_t word = (uint64_t)argument(request, at + 4, 4) << 32 | argument(request, at, 4);
        if (request->command == LOAD) memory[address] = intact[address] = word;
        else if (!request->repeated) memory[address] ^= word;
    }
}

static void read_back(const struct request *request) {
    uint32_t address = argument(request, 0, 4), count = argument(request, 4, 2);
    if (!accept(request, request->length == 6 && fits(address, count))) return;
    while (count--) frame_put(memory[address++], 8);
}

/* The width of the narrowest field that holds every index below `count`. */
static uint8_t index_bits(uint32_t count) { return count > 1 ? (uint8_t)(32 - __builtin_clz(count - 1)) : 0; }

static bool walk(const struct node *node, const uint8_t *row, int64_t *sum) {
    const struct noisyvote_image image = {
        (const volatile uint32_t *)(memory + node->address), format.features, format.category_inputs,
        node->vertices, node->trees, node->depth,
        format.value_bits, index_bits(format.features), index_bits(node->vertices), format.protection, 0,
    };
    return noisyvote_walk(&image, row, sum);
}

static void put_result(bool detected, int64_t sum, uint32_t cycles) {
    frame_put(detected, 1);
    frame_put(detected ? 0 : (uint64_t)sum, 2 * noisyvote_code_bytes(format.value_bits));
    if (board_counts_cycles) frame_put(cycles, 4);
}

static void infer_trees(const struct node *node, const uint8_t *row) {
    int64_t sum;
    const uint32_t started = board_cycles();
    const bool detected = !walk(node, row, &sum);
    put_result(detected, sum, board_cycles() - started);
}

static void infer_network(const struct node *node, const uint8_t *row) {
    const struct noisyvote_network network = {
        (const volatile uint32_t *)(memory + node->address), (const int32_t *)(memory + node->description),
        (int8_t *)(memory + scratch_at), node->protections & 3, node->protections >> 2 & 3, node->protections >> 4, false,
    };
    const uint32_t started = board_cycles();
    const bool detected = !noisyvote_network_run(&network, row);
    const uint32_t cycles = board_cycles() - started;
    for (uint32_t at = 0; at < noisyvote_network_sums(&network); at++)
        put_result(detected, noisyvote_network_sum(&network, at), cycles);
}

static void infer(const struct request *request) {
    const uint32_t row_bytes = format.features * noisyvote_code_bytes(format.value_bits);
    if (!accept(request, node_count > 0)) return;
    for (uint32_t at = 0; at + row_bytes <= request->length; at += row_bytes)
        for (const struct node *node = nodes; node < nodes + node_count; node++)
            (node->trees ? infer_trees : infer_network)(node, request->arguments + at);
}

static void scrub(const struct request *request) {
    uint32_t address = argument(request, 0, 4), count = argument(request, 4, 4);
    if (!accept(request, request->length == 12 && fits(address, count))) return;
    frame_put(scrubber_start(address, count, argument(request, 8, 4)), 4);
    frame_put(true, 1); /* it has an intact copy */
}

static void serve(const struct request *request) {
    static void (*const handlers[])(const struct request *) = {
        [HELLO] = hello, [RESET] = reset, [DEFINE] = define, [LOAD] = store,
        [READ] = read_back, [FLIP] = store, [INFER] = infer, [SCRUB] = scrub, [DEFINE_NETWORK] = define_network,
        [CATEGORIES] = categories,
    };
    if (request->command < HELLO || request->command > CATEGORIES) answer(request, UNKNOWN_COMMAND);
    else if (request->command > RESET && format.features == 0) answer(request, NOT_RESET);
    else handlers[request->command](request);
    frame_close();
}

int main(void) {
    uart_init();
    timer_init();
    for (uint8_t last_sequence = 0;;) {
        uint32_t length;
        const uint8_t *body = frame_receive(&length, scrubber_step);
        if (length < 2 || body[1] & REPLY) continue; /* not a request: perhaps the echo of a reply */
        serve(&(struct request){body[0], body[1], body[0] == last_sequence, body + 2, length - 2});
        last_sequence = body[0];
    }
}
