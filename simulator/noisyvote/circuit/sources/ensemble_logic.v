// One copy of all the logic of `ensemble`, which explains the ports.
module ensemble_logic #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = SCRUB_CLOCKS
) (
    input clk,
    input reset,
    output ready,
    input feature_write,
    input [FEATURE_BITS-1:0] feature_at,
    input [31:0] feature,
    input start,
    input [NODES-1:0] muted,
    output score_valid,
    output [CLASS_BITS-1:0] score_class,
    output [SCORE_BITS-1:0] score,
    output done,
    output answered,
    output [CLASS_BITS-1:0] decision,
    output degraded,
    output refused,
    output overflowed,
    input may_scrub,
    output [4:0] scrubber_pins,
    input flash_miso,
    output [NODES*NODE_REQUEST_BITS+SCRUB_REQUEST_BITS-1:0] requests,
    input [NODES*MOST_STORED_BITS-1:0] stored
);
    reg walking;  // from `start` until the combiner takes over
    wire idle, collecting, word_valid, incomplete;
    wire [NODE_BITS-1:0] word_node;
    wire [CLASS_BITS-1:0] word_class;
    wire [WORD_BITS-1:0] word;

    node_group_logic #(.PERIOD(PERIOD)) nodes (
        .clk(clk), .reset(reset), .ready(idle), .feature_write(feature_write && ready), .feature_at(feature_at),
        .feature(feature), .start(start && ready), .refused(refused), .overflowed(overflowed), .word_ready(collecting),
        .word_valid(word_valid), .word_node(word_node), .word_class(word_class), .word(word), .may_scrub(may_scrub),
        .scrubber_pins(scrubber_pins), .flash_miso(flash_miso), .requests(requests), .stored(stored)
    );
    combiner_logic combine (
        .clk(clk), .reset(reset), .ready(collecting), .word_valid(word_valid && !muted[word_node]),
        .word_node(word_node), .word_class(word_class), .word(word), .start(walking && idle),
        .score_valid(score_valid), .score_class(score_class), .score(score), .done(done), .answered(answered),
        .decision(decision), .degraded(incomplete)
    );

    assign ready = idle && collecting && !walking;
    assign degraded = incomplete && !refused;

    always @(posedge clk) walking <= !reset && (start && ready || walking && !(idle && collecting));
endmodule
