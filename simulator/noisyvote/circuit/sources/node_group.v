// The nodes FIRST to LAST with their input coder and scrubber: what goes on a chip that has no combiner.
// ensemble.v explains the ports that it has too.
module node_group #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = SCRUB_CLOCKS,
    parameter FIRST = 0,
    parameter LAST = NODES - 1
) (
    input clk,
    input reset,
    output ready,  // after `start`, it is high again when the last word has gone. The next two outputs are then valid
    output refused,
    output overflowed,
    input feature_write,
    input [FEATURE_BITS-1:0] feature_at,
    input [31:0] feature,
    input start,
    // A word moves on a clock at which `word_valid` is high, and that needs `word_ready`.
    // A node that detects an error in its memory sends fewer than CLASSES words.
    input word_ready,
    output word_valid,
    output [NODE_BITS-1:0] word_node,
    output [CLASS_BITS-1:0] word_class,
    output [WORD_BITS-1:0] word,
    output failed,
    input may_scrub,
    output scrubbing,
    output scrub_failed,
    output flash_cs_n,
    output flash_sck,
    output flash_mosi,
    input flash_miso
);
    localparam COUNT = LAST - FIRST + 1, REQUEST_BITS = COUNT * NODE_REQUEST_BITS + SCRUB_REQUEST_BITS;
    localparam SENT_BITS = NODE_BITS + CLASS_BITS + WORD_BITS, WIDTH = 9 + SENT_BITS + REQUEST_BITS;

    initial if (FIRST < 0 || LAST < FIRST || LAST >= NODES) begin
        $display("error: FIRST and LAST must be in order, and from 0 to %0d", NODES - 1);
        $stop;
    end

    wire [COPIES*WIDTH-1:0] offered;
    wire [REQUEST_BITS-1:0] requests, requests_in_use;
    wire [COUNT*MOST_STORED_BITS-1:0] stored;
    wire offering;

    genvar i;
    for (i = 0; i < COPIES; i = i + 1) begin : copy
        localparam AT = i * WIDTH, SENT = AT + 9;
        (* keep_hierarchy = COPIES > 1, keep = COPIES > 1 *)
        node_group_logic #(.PERIOD(PERIOD), .FIRST(FIRST), .LAST(LAST)) control (
            .clk(clk), .reset(reset), .feature_write(feature_write), .feature_at(feature_at), .feature(feature),
            .start(start), .word_ready(word_ready), .may_scrub(may_scrub), .flash_miso(flash_miso), .stored(stored),
            .ready(offered[AT]), .refused(offered[AT+1]), .overflowed(offered[AT+2]), .word_valid(offered[AT+3]),
            .scrubber_pins(offered[AT+4+:5]), .word_node(offered[SENT+:NODE_BITS]),
            .word_class(offered[SENT+NODE_BITS+:CLASS_BITS]), .word(offered[SENT+NODE_BITS+CLASS_BITS+:WORD_BITS]),
            .requests(offered[SENT+SENT_BITS+:REQUEST_BITS])
        );
    end

    (* keep_hierarchy = COPIES > 1 *)
    supervisor #(.COPIES(COPIES), .WIDTH(WIDTH)) check (
        .clk(clk), .offered(offered), .failed(failed), .in_use({requests_in_use, {SENT_BITS{offering}}, 9'h1FF}),
        .agreed({
            requests, word, word_class, word_node,
            scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi, offering, overflowed, refused, ready
        })
    );
    node_memories #(.FIRST(FIRST), .LAST(LAST)) memories (
        .clk(clk), .requests(requests), .in_use(requests_in_use), .stored(stored)
    );

    assign word_valid = offering && !failed;
endmodule
