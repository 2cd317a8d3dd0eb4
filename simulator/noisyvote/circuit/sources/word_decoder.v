// Turns a word into a sample: rounded to the combiner's grid with halves up, and limited to SAMPLE_BITS.
// It takes a clock for each place that it shifts, and two more.
module word_decoder #(
    `include "parameters.vh"
    parameter TAKES_SAMPLES = 0,  // then a word is a sample already
    parameter BITS = WORD_BITS
) (
    input clk,
    input start,
    /* verilator lint_off UNUSEDSIGNAL */
    input [NODE_BITS-1:0] node,
    input [CLASS_BITS-1:0] word_class,
    /* verilator lint_on UNUSEDSIGNAL */
    input [BITS-1:0] word,
    output reg done,  // from then until the next `start`
    output reg [SAMPLE_BITS-1:0] sample
);
    localparam WIDTH = (BITS > SAMPLE_BITS ? BITS : SAMPLE_BITS) + 1;
    localparam [SAMPLE_BITS-1:0] LOWEST = 1 << SAMPLE_BITS - 1;

    reg signed [WIDTH-1:0] kept;
    reg signed [11:0] places;

    /* verilator lint_off UNUSEDSIGNAL */
    wire [31:0] entry = NODES == 1 ? 0 : 32 * node;
    wire [31:0] image = CLASSES == 1 ? entry : CLASSES * entry + 32 * word_class;
    /* verilator lint_on UNUSEDSIGNAL */
    wire fits = &kept[WIDTH-1:SAMPLE_BITS-1] || ~|kept[WIDTH-1:SAMPLE_BITS-1];
    wire [WIDTH-1:0] whole;  // the sample is whole * 2^shift
    wire [11:0] shift;

    if (TAKES_SAMPLES) begin : as_it_is
        assign {whole, shift} = {word[BITS-1], word, 12'd0};
    end else if (FORMAT == "float") begin : floating
        wire [11:0] exponent = {{13 + MANTISSA_BITS - BITS{1'b0}}, word[BITS-2:MANTISSA_BITS]};
        wire [WIDTH-1:0] size = {{WIDTH - MANTISSA_BITS - 1{1'b0}}, exponent != 0, word[MANTISSA_BITS-1:0]};
        assign whole = word[BITS-1] ? -size : size;
        assign shift = IMAGE_SAMPLE_SHIFT[image+:12] + (exponent == 0 ? 12'd1 : exponent);
    end else if (FORMAT == "sign") begin : one_bit
        wire [SAMPLE_BITS-1:0] level = word[0] ? NODE_ONE[entry+:SAMPLE_BITS] : NODE_ZERO[entry+:SAMPLE_BITS];
        assign {whole, shift} = {level[SAMPLE_BITS-1], level, 12'd0};
    end else begin : fixed
        wire [WIDTH-1:0] padded = {{WIDTH - BITS{1'b0}}, word};
        wire [WIDTH-1:0] sign_and_above = {WIDTH{1'b1}} << NODE_WORD_BITS[entry+:7] - 7'd1;
        assign whole = |(padded & sign_and_above & ~(sign_and_above << 1)) ? padded | sign_and_above
                                                                           : padded & ~sign_and_above;
        assign shift = IMAGE_SAMPLE_SHIFT[image+:12];
    end

    always @(posedge clk) begin
        if (start) begin
            {kept, places, done} <= {whole, shift, 1'b0};
        end else if (places[11]) begin
            kept <= (kept >>> 1) + $signed({{WIDTH - 1{1'b0}}, &places && kept[0]});
            places <= places + 1;
        end else if (places != 0 && fits) begin
            kept <= kept << 1;
            places <= places - 1;
        end else begin
            sample <= fits ? kept[SAMPLE_BITS-1:0] : kept[WIDTH-1] ? LOWEST : ~LOWEST;
            done <= 1;
        end
    end
endmodule
