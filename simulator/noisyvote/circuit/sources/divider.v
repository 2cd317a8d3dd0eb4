// Divides a signed number by a positive one, to the nearest with halves away from 0, in a clock for each bit.
// The size of the quotient is at most 2^(QUOTIENT_BITS - 1), as it is a mean of samples.
module divider #(
    parameter DIVISOR_BITS = 16,
    parameter QUOTIENT_BITS = 16
) (
    input clk,
    input start,
    input [DIVISOR_BITS+QUOTIENT_BITS-1:0] dividend,  // these two hold still until `done`
    input [DIVISOR_BITS-1:0] divisor,
    output done,
    output [QUOTIENT_BITS-1:0] quotient
);
    localparam BITS = DIVISOR_BITS + QUOTIENT_BITS, STEPS = QUOTIENT_BITS + 2;

    // Long division: the remainder is at the top, and the quotient comes in below as the dividend moves out.
    reg [BITS-1:0] work;
    reg [5:0] steps;

    wire negative = dividend[BITS-1];
    wire [DIVISOR_BITS:0] tried = work[BITS-1:QUOTIENT_BITS-1] - {1'b0, divisor};
    wire goes = !tried[DIVISOR_BITS], half_or_more = {work[BITS-1:QUOTIENT_BITS], 1'b0} >= {1'b0, divisor};

    assign done = steps == 0;
    assign quotient = work[QUOTIENT_BITS-1:0];

    always @(posedge clk) begin
        if (!done) steps <= steps - 1;
        if (start) {work, steps} <= {negative ? -dividend : dividend, STEPS[5:0]};
        else if (steps > 2) work <= goes ? {tried[DIVISOR_BITS-1:0], work[QUOTIENT_BITS-2:0], 1'b1} : work << 1;
        else if (steps == 2) work[QUOTIENT_BITS-1:0] <= quotient + {{QUOTIENT_BITS - 1{1'b0}}, half_or_more};
        else if (steps == 1 && negative) work[QUOTIENT_BITS-1:0] <= -quotient;
    end
endmodule
