// One node, without the RAM of its images: walks the image of each class in turn, and offers each one's word.
// At a detected error it stops, and so sends fewer than CLASSES words.
module tree_node #(
    `include "parameters.vh"
    parameter NODE = 0
) (
    input clk,
    input reset,
    input code_write,
    input [INPUT_BITS-1:0] code_at,
    input [CODE_BITS-1:0] code,
    input start,
    output busy,
    output word_valid,
    input word_ready,
    output reg [CLASS_BITS-1:0] word_class,
    output [WORD_BITS-1:0] word,
    output overflowed,  // with `word`: the sum was out of its range
    // The images answer one clock after a read.
    output read,
    output [MOST_ADDRESS_BITS-1:0] address,
    /* verilator lint_off UNUSEDSIGNAL */
    input [MOST_STORED_BITS-1:0] stored
    /* verilator lint_on UNUSEDSIGNAL */
);
    localparam WIDTH = NODE_STORED_BITS[32*NODE+:32];
    localparam ADDRESS_BITS = NODE_WORDS[32*NODE+:32] > 1 ? $clog2(NODE_WORDS[32*NODE+:32]) : 1;
    localparam POINTER_BITS = NODE_POINTER_BITS[32*NODE+:32], SUM_BITS = NODE_SUM_BITS[32*NODE+:32];
    localparam BITS = NODE_WORD_BITS[32*NODE+:32], FIRST = 32 * CLASSES * NODE, LAST_CLASS = CLASSES - 1;
    localparam [32*CLASSES-1:0] BASES = IMAGE_BASE[FIRST+:32*CLASSES], DEPTHS = IMAGE_DEPTH[FIRST+:32*CLASSES],
                                LAST_VERTICES = IMAGE_LAST_VERTEX[FIRST+:32*CLASSES],
                                LAST_TREES = IMAGE_LAST_TREE[FIRST+:32*CLASSES],
                                SHIFTS = IMAGE_WORD_SHIFT[FIRST+:32*CLASSES];
    localparam LAST_INPUT = INPUTS - 1, FIRST_CATEGORY = INPUTS - CATEGORY_INPUTS;
    localparam [1:0] IDLE = 0, START = 1, WALK = 2, ENCODE = 3;

    reg [1:0] state;
    wire walked, detected, encoded, read_code;
    wire [INPUT_BITS-1:0] tested;
    wire [CODE_BITS-1:0] compared;
    wire [63:0] fetched;
    wire [SUM_BITS-1:0] sum;
    wire [31:0] entry = CLASSES == 1 ? 0 : 32 * word_class;  // in the tables of this node's images

    assign busy = state != IDLE;
    assign word_valid = state == ENCODE && encoded;
    if (BITS < WORD_BITS) assign word[WORD_BITS-1:BITS] = 0;
    if (ADDRESS_BITS < MOST_ADDRESS_BITS) assign address[MOST_ADDRESS_BITS-1:ADDRESS_BITS] = 0;

    ram #(.WIDTH(CODE_BITS), .WORDS(1 << INPUT_BITS), .ADDRESS_BITS(INPUT_BITS)) row (
        .clk(clk), .read(read_code), .read_at(tested), .word(compared),
        .write(code_write), .write_at(code_at), .written(code)
    );
    /* verilator lint_off PINCONNECTEMPTY */
    stored_bits #(.STORED(NODE_STORED[64*NODE+:64]), .WIDTH(WIDTH)) wiring (
        .word_in(64'd0), .to_memory(), .from_memory(stored[WIDTH-1:0]), .word_out(fetched)
    );
    walker #(
        .VALUE_BITS(VALUE_BITS), .FEATURE_BITS(INPUT_BITS), .POINTER_BITS(POINTER_BITS), .ADDRESS_BITS(ADDRESS_BITS),
        .SUM_BITS(SUM_BITS), .COPIES_APART(1), .CODE_BITS(CODE_BITS), .HAS_SETS(CATEGORY_INPUTS)
    ) walk (
        .clk(clk), .reset(reset), .start(state == START), .protection(NODE_PROTECTION[32*NODE+:2]),
        .value_mask({VALUE_BITS{1'b1}}), .last_feature(LAST_INPUT[INPUT_BITS-1:0]),
        .first_category(FIRST_CATEGORY[INPUT_BITS:0]),
        .base(BASES[entry+:ADDRESS_BITS]), .last_vertex(LAST_VERTICES[entry+:POINTER_BITS]),
        .last_tree(LAST_TREES[entry+:POINTER_BITS]), .depth(DEPTHS[entry+:POINTER_BITS]),
        .scrubbing(1'b0), .scrubbed({POINTER_BITS{1'b0}}), .write(), .written(), .corrected(), .cycles(),
        .read(read), .address(address[ADDRESS_BITS-1:0]), .word(fetched), .read_code(read_code), .feature(tested),
        .code(compared), .done(walked), .detected(detected), .sum(sum)
    );
    /* verilator lint_on PINCONNECTEMPTY */
    word_encoder #(.SUM_BITS(SUM_BITS), .BITS(BITS)) encode (
        .clk(clk), .start(state == WALK), .sum(sum), .shift(SHIFTS[entry+:12]), .done(encoded), .word(word[BITS-1:0]),
        .overflowed(overflowed)
    );

    always @(posedge clk) begin
        case (state)
            IDLE: begin
                word_class <= 0;
                if (start) state <= START;
            end
            START: state <= WALK;
            WALK: if (walked) state <= detected ? IDLE : ENCODE;
            default: if (encoded && word_ready) begin
                word_class <= word_class + 1;
                state <= word_class == LAST_CLASS[CLASS_BITS-1:0] ? IDLE : START;
            end
        endcase
        if (reset) state <= IDLE;
    end
endmodule
