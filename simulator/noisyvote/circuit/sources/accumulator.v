// Adds products to a total by shifts and additions, in a clock for each bit of the factor's size.
module accumulator #(
    parameter BITS = 32,
    parameter SAMPLE_BITS = 16,  // fewer than BITS
    parameter FACTOR_BITS = 16
) (
    input clk,
    input set,  // total = first
    input [BITS-1:0] first,
    input add,  // total += sample * factor, or -= if `negative`
    input [SAMPLE_BITS-1:0] sample,
    input [FACTOR_BITS-1:0] factor,
    input negative,
    output done,
    output reg [BITS-1:0] total
);
    reg [BITS-1:0] shifted;
    reg [FACTOR_BITS-1:0] left;
    reg subtracting;

    assign done = left == 0;

    always @(posedge clk) begin
        if (left[0]) total <= total + (shifted ^ {BITS{subtracting}}) + {{BITS - 1{1'b0}}, subtracting};
        shifted <= shifted << 1;
        left <= left >> 1;
        if (add) begin
            shifted <= {{BITS - SAMPLE_BITS{sample[SAMPLE_BITS-1]}}, sample};
            {left, subtracting} <= {factor, negative};
        end
        if (set) {total, left} <= {first, {FACTOR_BITS{1'b0}}};
    end
endmodule
