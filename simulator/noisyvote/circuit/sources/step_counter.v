// Counts the steps of 2^exponent from an origin to a finite float32, to the nearest with halves to the even count.
// The count is modulo 2^BITS, and is valid two clocks after the inputs.
module step_counter #(
    parameter BITS = 16
) (
    input clk,
    input [31:0] number,
    input signed [12:0] exponent,
    input [BITS-1:0] origin,  // in steps
    output [BITS-1:0] steps
);
    // The number is `whole` * 2^(`scale` - 150). It starts BITS places up, with one more bit below for the half.
    localparam WIDTH = 26 + BITS;
    localparam signed [12:0] RAISED = 150 + BITS, MOST_PLACES = WIDTH;

    reg [5:0] places;  // to shift down
    reg [BITS-1:0] below;
    reg half, rest;

    wire is_normal = number[30:23] != 0;
    wire signed [12:0] scale = is_normal ? {5'd0, number[30:23]} : 13'd1;
    wire signed [12:0] wanted = RAISED + exponent - scale;
    wire [24:0] size = {1'b0, is_normal, number[22:0]};
    wire [24:0] whole = number[31] ? -size : size;
    wire signed [WIDTH-1:0] raised = {whole, {BITS + 1{1'b0}}};
    /* verilator lint_off UNUSEDSIGNAL */
    wire [WIDTH-1:0] shifted = raised >>> places;
    /* verilator lint_on UNUSEDSIGNAL */
    wire [BITS-1:0] counted = below - origin;

    assign steps = counted + {{BITS - 1{1'b0}}, half && (rest || counted[0])};

    always @(posedge clk) begin
        places <= wanted < 0 ? 6'd0 : wanted > MOST_PLACES ? MOST_PLACES[5:0] : wanted[5:0];
        {below, half} <= shifted[BITS:0];
        rest <= |(raised & ~({WIDTH{1'b1}} << places));
    end
endmodule
