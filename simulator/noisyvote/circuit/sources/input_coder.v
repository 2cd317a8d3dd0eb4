// Turns a raw feature into the code of each input that is derived from it, one after another.
//
// A key is a float's bits as an unsigned number that is in the order of the floats, with the NaNs beyond the
// infinities. For each input, segments.hex cuts the keys into segments, and a binary search finds the feature's.
// An entry is {kind, payload, the segment's highest key}.
module input_coder #(
    `include "parameters.vh"
    parameter FILE = "segments.hex"
) (
    input clk,
    input reset,
    output ready,
    input feature_write,
    input [FEATURE_BITS-1:0] feature_at,
    input [31:0] feature,
    output code_write,
    output [INPUT_BITS-1:0] code_at,
    output reg [CODE_BITS-1:0] code,
    output bad_feature  // for one clock: the design has no code for this value
);
    localparam [2:0] IDLE = 0, BEGIN = 1, PROBE = 2, COMPARE = 3, STORE = 4;
    // The kinds of segment: its values are refused; its payload is their code; its payload is a category, and the code
    // says whether the input's set has that; or the code counts equal steps.
    localparam [1:0] REFUSED = 0, CODED = 1, CATEGORY = 2, STEPPED = 3;

    reg [2:0] state;
    reg [31:0] number;
    reg [ENTRY_BITS-1:0] at;  // the input, or past the last of those the check of a feature that no node reads
    reg [SEGMENT_BITS-1:0] first, last;  // of the segments that are left

    wire [1:0] kind;
    wire [PAYLOAD_BITS-1:0] payload;
    wire [31:0] highest;
    wire [31:0] key = {!number[31], number[30:0] ^ {31{number[31]}}};
    wire [31:0] column = FEATURES == 1 ? 0 : 32 * feature_at, entry = ENTRIES == 1 ? 0 : 32 * at;
    wire [ENTRY_BITS-1:0] next_input = INPUT_NEXT[entry+:ENTRY_BITS];  // the last of a feature's names itself
    /* verilator lint_off UNUSEDSIGNAL */
    wire [SEGMENT_BITS:0] both = {1'b0, first} + {1'b0, last};
    wire [31:0] payload_bits = {{32 - PAYLOAD_BITS{1'b0}}, payload};
    /* verilator lint_on UNUSEDSIGNAL */
    wire [SEGMENT_BITS-1:0] middle = both[SEGMENT_BITS:1];
    wire [SET_BITS-1:0] member = INPUT_SET[entry+:SET_BITS] + payload_bits[SET_BITS-1:0];
    wire [CODE_BITS-1:0] steps;

    ram #(.WIDTH(34 + PAYLOAD_BITS), .WORDS(SEGMENTS), .ADDRESS_BITS(SEGMENT_BITS), .FILE(FILE)) segments (
        .clk(clk), .read(state == PROBE), .read_at(middle), .word({kind, payload, highest}),
        .write(1'b0), .write_at({SEGMENT_BITS{1'b0}}), .written({34 + PAYLOAD_BITS{1'b0}})
    );
    if (CODES_IN_STEPS) begin : stepped
        step_counter #(.BITS(CODE_BITS)) count (
            .clk(clk), .number(number), .exponent(INPUT_EXPONENT[entry+:13]), .origin(INPUT_ORIGIN[entry+:CODE_BITS]),
            .steps(steps)
        );
    end else begin : ranked
        assign steps = 0;
    end

    assign ready = state == IDLE;
    assign code_write = state == STORE && (ENTRIES == INPUTS || {{32 - ENTRY_BITS{1'b0}}, at} < INPUTS);
    assign code_at = at[INPUT_BITS-1:0];
    assign bad_feature = state == STORE && kind == REFUSED;

    always @(posedge clk) begin
        case (state)
            IDLE: begin
                number <= feature;
                at <= FEATURE_FIRST_INPUT[column+:ENTRY_BITS];
                if (feature_write && {{32 - FEATURE_BITS{1'b0}}, feature_at} < FEATURES) state <= BEGIN;
            end
            BEGIN: begin
                first <= INPUT_FIRST_SEGMENT[entry+:SEGMENT_BITS];
                last <= INPUT_LAST_SEGMENT[entry+:SEGMENT_BITS];
                state <= PROBE;
            end
            PROBE: state <= COMPARE;
            COMPARE: begin
                if (key > highest) first <= middle + 1;
                else last <= middle;
                code <= payload_bits[CODE_BITS-1:0];
                if (HAS_SETS && kind == CATEGORY)
                    code <= SETS[member] ? INPUT_HIGH[entry+:CODE_BITS] : INPUT_LOW[entry+:CODE_BITS];
                if (CODES_IN_STEPS && kind == STEPPED) code <= steps;
                state <= first == last ? STORE : PROBE;
            end
            default: begin
                at <= next_input;
                state <= next_input == at ? IDLE : BEGIN;
            end
        endcase
        if (reset) state <= IDLE;
    end
endmodule
