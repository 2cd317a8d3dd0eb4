// Walks one node's image on one row. noisyvote_hw/programs/trees/walk.py is the reference, and layout.py gives the word.
// For a scrubber it reads one vertex instead, and writes it back if the protection corrected it.
//
// A leaf takes 2 clocks and a branch 3, as does a set word. Parity adds 1 to each, SECDED 2 and TMR 3.
module walker #(
    parameter VALUE_BITS = 16,  // the widest fields of any image
    parameter CODE_BITS = 16,   // at least VALUE_BITS; with sets, at least 5
    parameter HAS_SETS = 1,     // whether it can look categories up in sets
    parameter FEATURE_BITS = 9,
    parameter POINTER_BITS = 11,
    parameter ADDRESS_BITS = 11,
    parameter SUM_BITS = 28,    // more than VALUE_BITS
    parameter COPIES_APART = 0  // whether each of TMR's copies is a whole image, and not every third word
) (
    input clk,
    input reset,
    input start,
    // These hold still from `start` to `done`.
    input [1:0] protection,
    input [VALUE_BITS-1:0] value_mask,
    input [FEATURE_BITS-1:0] last_feature,
    input [FEATURE_BITS:0] first_category,  // the first input that is looked up in sets
    input [ADDRESS_BITS-1:0] base,
    input [POINTER_BITS-1:0] last_vertex,
    input [POINTER_BITS-1:0] last_tree,
    input [POINTER_BITS-1:0] depth,
    input scrubbing,
    input [POINTER_BITS-1:0] scrubbed,  // the vertex to read, if `scrubbing`
    // Both memories answer one clock after a read, and keep that answer until the next.
    output read,
    output write,
    output [ADDRESS_BITS-1:0] address,
    input [63:0] word,
    output [63:0] written,
    output read_code,
    output [FEATURE_BITS-1:0] feature,
    input [CODE_BITS-1:0] code,
    // The result, which is valid while `done`.
    output done,
    output reg detected,
    output reg corrected,  // of the last vertex read
    output reg [SUM_BITS-1:0] sum,  // 0 after a detected error
    output reg [2*POINTER_BITS+2:0] cycles
);
    localparam [1:0] NONE = 0, PARITY = 1, SECDED = 2, TMR = 3;
    localparam [3:0] DONE = 0, FETCH = 1, CHECK = 2, CORRECT = 3, SECOND = 4, VOTE = 5, DECODE = 6, COMPARE = 7,
                     WRITE_BACK = 8;
    localparam FEATURE_AT = 32, POINTER_AT = 42, LEAF_AT = 56, SET_WORD_AT = 5;
    // The bits that each Hamming check covers, its own among them; the last check comes first.
    localparam [6*64-1:0] COVERED = {
        64'h41FFFFFFFC000000, 64'h21FFFE0003FFF800, 64'h11FE01FE03FC07F0,
        64'h09E1E1E1E3C3C78E, 64'h059999999B33366D, 64'h0355555556AAAD5B
    };

    // A single error lies at the one bit that all the failing checks cover, and none of the others.
    function [63:0] suspect(input [5:0] checks);
        integer j;
        begin
            suspect = ~64'd0;
            for (j = 0; j < 6; j = j + 1) suspect = suspect & (COVERED[64*j+:64] ^ {64{!checks[j]}});
        end
    endfunction

    reg [3:0] state;
    reg [POINTER_BITS:0] at;
    reg [1:0] copy;
    reg [POINTER_BITS-1:0] leaves, branches, pointer_mask;
    reg [FEATURE_BITS-1:0] feature_mask;
    reg [63:0] used, checked, second;
    reg [5:0] failed;
    reg odd;
    reg in_set;                   // the word being read is a set word
    reg [POINTER_BITS-1:0] left;  // the left child of that word's branch
    integer i;

    // The bits of a word that this image uses. A flip of any other has no effect, not even on the checks.
    always @* begin
        used = {protection == PARITY || protection == SECDED, {6{protection == SECDED}}, 1'b1, 56'd0};
        used[0+:VALUE_BITS] = value_mask;
        used[FEATURE_AT+:FEATURE_BITS] = feature_mask;
        used[POINTER_AT+:POINTER_BITS] = pointer_mask;
    end

    wire [63:0] stored = word & used;
    /* verilator lint_off UNUSEDSIGNAL */
    wire [63:0] vertex = (protection == NONE ? word : checked) & used;
    /* verilator lint_on UNUSEDSIGNAL */
    wire [VALUE_BITS-1:0] value = vertex[0+:VALUE_BITS];
    wire negative = |(value & ~(value_mask >> 1));
    wire at_set_word = HAS_SETS != 0 && in_set;
    wire tests_a_set = HAS_SETS != 0 && {1'b0, feature} >= first_category;
    /* verilator lint_off WIDTH */
    /* verilator lint_off UNUSEDSIGNAL */
    wire [31:0] wide_code = code, wide_value = value;
    /* verilator lint_on UNUSEDSIGNAL */
    wire [10:0] set_word = wide_code[SET_WORD_AT+:11];
    wire [15:0] set_word_at = at + 1'b1 + set_word;
    wire is_member = wide_value[wide_code[SET_WORD_AT-1:0]];
    wire is_above = code > value;
    /* verilator lint_on WIDTH */

    assign read = state == FETCH || protection == TMR && (state == CHECK || state == SECOND);
    assign write = state == WRITE_BACK;
    /* verilator lint_off WIDTH */
    wire [POINTER_BITS:0] vertices = last_vertex + 1'b1;
    wire [ADDRESS_BITS-1:0] to_copy = !COPIES_APART ? {at, 1'b0} + copy
                                    : copy[1] ? {vertices, 1'b0} : copy[0] ? vertices : 0;
    assign address = base + at + (protection == TMR ? to_copy : 1'b0);
    /* verilator lint_on WIDTH */
    assign written = checked;
    assign read_code = state == DECODE && !scrubbing && !at_set_word && feature <= last_feature;
    assign feature = vertex[FEATURE_AT+:FEATURE_BITS];
    assign done = state == DONE;

    task fail;
        begin
            detected <= 1;
            sum <= 0;
            state <= DONE;
        end
    endtask

    always @(posedge clk) begin
        if (!done) cycles <= cycles + 1;
        case (state)
            DONE: if (start) begin
                // The narrowest masks that let every index up to the last through.
                for (i = 0; i < POINTER_BITS; i = i + 1) pointer_mask[i] <= |(last_vertex >> i);
                for (i = 0; i < FEATURE_BITS; i = i + 1) feature_mask[i] <= |(last_feature >> i);
                at <= scrubbing ? {1'b0, scrubbed} : 0;
                copy <= 0;
                leaves <= 0;
                branches <= 0;
                detected <= 0;
                corrected <= 0;
                in_set <= 0;
                sum <= 0;
                cycles <= 0;
                state <= FETCH;
            end
            FETCH: begin
                copy <= 1;
                state <= protection == NONE ? DECODE : CHECK;
                if (at > {1'b0, last_vertex}) fail;
            end
            CHECK: begin
                checked <= stored;
                odd <= ^stored;
                for (i = 0; i < 6; i = i + 1) failed[i] <= ^(stored & COVERED[64*i+:64]);
                copy <= 2;
                state <= protection == SECDED ? CORRECT : protection == TMR ? SECOND : DECODE;
            end
            CORRECT: begin
                if (odd) checked <= checked ^ suspect(failed);
                corrected <= odd;
                state <= DECODE;
                if (!odd && failed != 0) fail;
            end
            SECOND: begin
                second <= stored;
                corrected <= stored != checked;
                state <= VOTE;
            end
            VOTE: begin
                checked <= checked & second | checked & stored | second & stored;
                if (stored != checked) corrected <= 1;
                state <= DECODE;
            end
            DECODE: begin
                if (!scrubbing) at <= {1'b0, at_set_word ? left : vertex[POINTER_AT+:POINTER_BITS]};
                copy <= 0;
                if (scrubbing) begin
                    state <= corrected ? WRITE_BACK : DONE;
                end else if (at_set_word) begin
                    state <= COMPARE;
                end else if (vertex[LEAF_AT]) begin
                    sum <= sum + {{SUM_BITS - VALUE_BITS{negative}}, negative ? value | ~value_mask : value};
                    leaves <= leaves + 1;
                    branches <= 0;
                    state <= leaves == last_tree ? DONE : FETCH;
                end else begin
                    branches <= branches + 1;
                    state <= COMPARE;
                    if (feature > last_feature || branches == depth) fail;
                end
                if (protection == PARITY && odd) fail;
            end
            COMPARE: begin
                in_set <= 0;
                if (tests_a_set && !at_set_word && set_word != 0) begin
                    in_set <= 1;
                    left <= at[POINTER_BITS-1:0];
                    // An address that is too large for `at` must still lie past the last vertex.
                    at <= set_word_at[POINTER_BITS:0] | {set_word_at >> POINTER_BITS != 0, {POINTER_BITS{1'b0}}};
                end else if (tests_a_set || at_set_word ? is_member : is_above) begin
                    at <= at + 1;
                end
                state <= FETCH;
            end
            default: begin  // WRITE_BACK
                copy <= copy + 1;
                if (protection != TMR || copy == 2) state <= DONE;
            end
        endcase
        if (reset) state <= DONE;
    end
endmodule
