// Turns a node's sum into the word that it sends. It takes a clock for each place that it shifts, and two more.
module word_encoder #(
    `include "parameters.vh"
    parameter SUM_BITS = 17,
    parameter BITS = 16  // of this node's word
) (
    input clk,
    input start,
    input signed [SUM_BITS-1:0] sum,
    input signed [11:0] shift,  // fixed point: the word is sum * 2^shift. Float: the exponent field if nothing shifts
    output reg done,            // from then until the next `start`
    output reg [BITS-1:0] word,
    output reg overflowed       // the sum is out of the word's range
);
    localparam WIDTH = (SUM_BITS > BITS ? SUM_BITS : BITS) + 2;

    reg signed [WIDTH-1:0] kept;  // a float's magnitude, and otherwise two's complement
    reg signed [11:0] places;
    reg negative, half, rest, outside;  // `half` is the first bit shifted out, and `rest` any other

    wire signed [WIDTH-1:0] whole = {{WIDTH - SUM_BITS{sum[SUM_BITS-1]}}, sum};
    wire up = ROUNDING == "nearest_even" ? half && (rest || kept[0])
            : ROUNDING == "nearest_away" ? half && (rest || !negative)
            : ROUNDING == "nearest_up" ? half
            : ROUNDING == "ceiling" ? half || rest
            : ROUNDING == "toward_zero" && negative && (half || rest);
    wire go_right, go_left, in_range;
    wire [BITS-1:0] finished;

    function fits(input signed [WIDTH-1:0] number);
        fits = &(number >>> BITS - 1) || ~|(number >>> BITS - 1);
    endfunction

    if (FORMAT == "float") begin : floating
        localparam [MANTISSA_BITS+11:0] INFINITY = (1 << BITS - 1) - (1 << MANTISSA_BITS);
        localparam [MANTISSA_BITS+11:0] OVERFLOWED = SATURATES ? INFINITY - 1 : INFINITY;
        // The hidden bit, and any carry from rounding, add to the exponent.
        wire [MANTISSA_BITS+11:0] size = {places, {MANTISSA_BITS{1'b0}}} + {11'd0, kept[MANTISSA_BITS:0]}
                                         + {{MANTISSA_BITS + 11{1'b0}}, up};
        assign go_right = places[11] || |kept[WIDTH-1:MANTISSA_BITS+1];
        assign go_left = places != 0 && !kept[MANTISSA_BITS];
        assign in_range = size < INFINITY;
        assign finished = {negative, in_range ? size[BITS-2:0] : OVERFLOWED[BITS-2:0]};
    end else if (FORMAT == "sign") begin : one_bit
        assign {go_right, go_left, in_range, finished} = {3'b001, negative};
    end else begin : fixed
        localparam [BITS-1:0] LOWEST = 1 << BITS - 1;
        wire [WIDTH-1:0] rounded = kept + {{WIDTH - 1{1'b0}}, up};
        assign go_right = places[11];
        assign go_left = places != 0;
        assign in_range = !outside && fits(rounded);
        assign finished = !SATURATES || in_range ? rounded[BITS-1:0] : negative ? LOWEST : ~LOWEST;
    end

    always @(posedge clk) begin
        if (start) begin
            kept <= FORMAT == "float" && sum[SUM_BITS-1] ? -whole : whole;
            places <= FORMAT == "float" && sum == 0 ? 0 : shift;
            {negative, half, rest, outside, done} <= {sum[SUM_BITS-1], 4'd0};
        end else if (go_right) begin
            {kept, half, rest} <= {kept[WIDTH-1], kept, half || rest};
            places <= places + 1;
        end else if (go_left) begin
            kept <= kept << 1;
            places <= places - 1;
            if (!fits(kept)) outside <= 1;
        end else begin
            word <= finished;
            overflowed <= !in_range;
            done <= 1;
        end
    end
endmodule
