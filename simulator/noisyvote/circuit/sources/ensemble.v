// The whole design on one chip: the input coder, the nodes with their scrubber, and the combiner.
//
// All the logic is in one, two or three copies. Only the nodes' images and the supervisor lie outside them.
module ensemble #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = SCRUB_CLOCKS  // from one scrub to the next
) (
    input clk,
    input reset,
    // For each row, write every feature and then raise `start`. Each of those takes one clock at which `ready` is high.
    output ready,
    input feature_write,
    input [FEATURE_BITS-1:0] feature_at,
    input [31:0] feature,  // a float32, as the C takes it
    input start,
    input [NODES-1:0] muted,  // the nodes whose words are to count as lost
    // Each class's score is valid for one clock, before `done`.
    output score_valid,
    output [CLASS_BITS-1:0] score_class,
    output [SCORE_BITS-1:0] score,
    // `done` is high for one clock, at which the five outputs after it are valid.
    output done,
    output answered,    // without it, use neither the scores nor the decision
    output [CLASS_BITS-1:0] decision,
    output degraded,    // some nodes are missing from the answer, or `failed` is high
    output refused,     // a feature is infinite, out of its range, or a gap or category that its column never had
    output overflowed,  // a node's sum was out of its word's range
    output failed,      // the copies of the logic have disagreed. It stays high until the FPGA is configured again
    input may_scrub,    // low puts the next scrub off; tie it high
    output scrubbing,
    output scrub_failed,  // until `reset`: the flash lacks this design's images
    output flash_cs_n,
    output flash_sck,
    output flash_mosi,
    input flash_miso
);
    localparam REQUEST_BITS = NODES * NODE_REQUEST_BITS + SCRUB_REQUEST_BITS;
    localparam RESULT_BITS = 4 + CLASS_BITS, SCORED_BITS = CLASS_BITS + SCORE_BITS;
    localparam WIDTH = 8 + RESULT_BITS + SCORED_BITS + REQUEST_BITS;  // of all that leaves a copy

    wire [COPIES*WIDTH-1:0] offered;
    wire [REQUEST_BITS-1:0] requests, requests_in_use;
    wire [NODES*MOST_STORED_BITS-1:0] stored;
    wire found, lacking;

    genvar i;
    for (i = 0; i < COPIES; i = i + 1) begin : copy
        localparam AT = i * WIDTH, RESULT = AT + 8, SCORED = RESULT + RESULT_BITS;
        (* keep_hierarchy = COPIES > 1, keep = COPIES > 1 *)
        ensemble_logic #(.PERIOD(PERIOD)) control (
            .clk(clk), .reset(reset), .feature_write(feature_write), .feature_at(feature_at), .feature(feature),
            .start(start), .muted(muted), .may_scrub(may_scrub), .flash_miso(flash_miso), .stored(stored),
            .ready(offered[AT]), .score_valid(offered[AT+1]), .done(offered[AT+2]), .scrubber_pins(offered[AT+3+:5]),
            .answered(offered[RESULT]), .degraded(offered[RESULT+1]), .refused(offered[RESULT+2]),
            .overflowed(offered[RESULT+3]), .decision(offered[RESULT+4+:CLASS_BITS]),
            .score_class(offered[SCORED+:CLASS_BITS]), .score(offered[SCORED+CLASS_BITS+:SCORE_BITS]),
            .requests(offered[SCORED+SCORED_BITS+:REQUEST_BITS])
        );
    end

    (* keep_hierarchy = COPIES > 1 *)
    supervisor #(.COPIES(COPIES), .WIDTH(WIDTH)) check (
        .clk(clk), .offered(offered), .failed(failed),
        .agreed({
            requests, score, score_class, decision, overflowed, refused, lacking, found,
            scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi, done, score_valid, ready
        }),
        .in_use({requests_in_use, {SCORED_BITS{score_valid}}, {RESULT_BITS{done}}, 8'hFF})
    );
    node_memories memories (.clk(clk), .requests(requests), .in_use(requests_in_use), .stored(stored));

    assign answered = found && !failed;
    assign degraded = lacking || failed;
endmodule
