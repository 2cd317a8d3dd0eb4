// Makes one set of outputs from those of the copies of some logic, and says for good when they cannot be trusted.
//
// `failed` rises on the clock at which no two copies equal the outputs. No reset clears it, as by then a faulty copy
// may have written to the images, and as only a new configuration repairs a LUT.
module supervisor #(
    parameter COPIES = 1,
    parameter WIDTH = 1
) (
    input clk,
    input [COPIES*WIDTH-1:0] offered,
    input [WIDTH-1:0] in_use,  // the bits to compare on this clock: an idle address or datum may differ
    output [WIDTH-1:0] agreed,
    output failed
);
    reg has_failed = 0;
    wire split;

    lockstep #(.COPIES(COPIES), .WIDTH(WIDTH)) compare (
        .offered(offered), .in_use(in_use), .agreed(agreed), .split(split)
    );

    assign failed = COPIES > 1 && (split || has_failed);

    always @(posedge clk) if (split) has_failed <= 1;
endmodule
