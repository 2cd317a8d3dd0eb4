// The combiner, in one, two or three copies: what goes on a chip that has no nodes.
// ensemble.v explains the ports that it has too.
module combiner #(
    `include "parameters.vh"
    parameter TAKES_SAMPLES = 0,  // 1 for analogue links, whose converter gives samples in place of words
    parameter BITS = TAKES_SAMPLES ? SAMPLE_BITS : WORD_BITS
) (
    input clk,
    input reset,
    // While `ready`, write the words that arrive in any order, and at the deadline raise `start` for one clock.
    output ready,
    input word_valid,
    input [NODE_BITS-1:0] word_node,
    input [CLASS_BITS-1:0] word_class,
    input [BITS-1:0] word,
    input start,
    output score_valid,
    output [CLASS_BITS-1:0] score_class,
    output [SCORE_BITS-1:0] score,
    output done,
    output answered,
    output [CLASS_BITS-1:0] decision,
    output degraded,
    output failed
);
    localparam RESULT_BITS = 2 + CLASS_BITS, SCORED_BITS = CLASS_BITS + SCORE_BITS;
    localparam WIDTH = 3 + RESULT_BITS + SCORED_BITS;

    wire [COPIES*WIDTH-1:0] offered;
    wire found, lacking;

    genvar i;
    for (i = 0; i < COPIES; i = i + 1) begin : copy
        localparam AT = i * WIDTH, SCORED = AT + 3 + RESULT_BITS;
        (* keep_hierarchy = COPIES > 1, keep = COPIES > 1 *)
        combiner_logic #(.TAKES_SAMPLES(TAKES_SAMPLES), .BITS(BITS)) control (
            .clk(clk), .reset(reset), .word_valid(word_valid), .word_node(word_node), .word_class(word_class),
            .word(word), .start(start), .ready(offered[AT]), .score_valid(offered[AT+1]), .done(offered[AT+2]),
            .answered(offered[AT+3]), .degraded(offered[AT+4]), .decision(offered[AT+5+:CLASS_BITS]),
            .score_class(offered[SCORED+:CLASS_BITS]), .score(offered[SCORED+CLASS_BITS+:SCORE_BITS])
        );
    end

    (* keep_hierarchy = COPIES > 1 *)
    supervisor #(.COPIES(COPIES), .WIDTH(WIDTH)) check (
        .clk(clk), .offered(offered), .failed(failed),
        .agreed({score, score_class, decision, lacking, found, done, score_valid, ready}),
        .in_use({{SCORED_BITS{score_valid}}, {RESULT_BITS{done}}, 3'h7})
    );

    assign answered = found && !failed;
    assign degraded = lacking || failed;
endmodule
