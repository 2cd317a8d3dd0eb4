// One copy of all the logic of `node_group`, which explains the ports. node_memories.v explains `requests`.
module node_group_logic #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = SCRUB_CLOCKS,
    parameter FIRST = 0,
    parameter LAST = NODES - 1,
    parameter COUNT = LAST - FIRST + 1
) (
    input clk,
    input reset,
    output ready,
    output reg refused,
    output reg overflowed,
    input feature_write,
    input [FEATURE_BITS-1:0] feature_at,
    input [31:0] feature,
    input start,
    input word_ready,
    output word_valid,
    output reg [NODE_BITS-1:0] word_node,
    output [CLASS_BITS-1:0] word_class,
    output [WORD_BITS-1:0] word,
    /* verilator lint_off UNUSEDSIGNAL */
    input may_scrub,
    output [4:0] scrubber_pins,  // {scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi}
    input flash_miso,
    output [COUNT*NODE_REQUEST_BITS+SCRUB_REQUEST_BITS-1:0] requests,
    input [COUNT*MOST_STORED_BITS-1:0] stored
    /* verilator lint_on UNUSEDSIGNAL */
);
    localparam SENT = 2 + CLASS_BITS + WORD_BITS, SCRUB = COUNT * NODE_REQUEST_BITS;

    // An iCE40's block RAM reads 0 for about 36 clocks after configuration, so the logic is held for the first 64.
    reg [6:0] age = 0;
    wire held = reset || !age[6];

    reg has_bad_feature;
    wire coder_ready, code_write, bad_feature, rewrite;
    wire [INPUT_BITS-1:0] code_at;
    wire [CODE_BITS-1:0] code;
    wire [NODE_BITS-1:0] rewritten_node;
    wire [COUNT-1:0] working;
    wire [COUNT*SENT-1:0] sent;
    reg [SENT-1:0] chosen;
    wire starts = start && ready;
    integer n;

    input_coder coder (
        .clk(clk), .reset(held), .ready(coder_ready), .feature_write(feature_write && ready), .feature_at(feature_at),
        .feature(feature), .code_write(code_write), .code_at(code_at), .code(code), .bad_feature(bad_feature)
    );

    genvar i;
    for (i = FIRST; i <= LAST; i = i + 1) begin : node
        localparam PLACE = i - FIRST, AT = PLACE * SENT, REQUEST = PLACE * NODE_REQUEST_BITS;
        wire read;

        tree_node #(.NODE(i)) trees (
            .clk(clk), .reset(held), .code_write(code_write), .code_at(code_at), .code(code),
            .start(starts && !has_bad_feature), .busy(working[PLACE]), .word_ready(word_ready && word_node == i),
            .word_valid(sent[AT]), .overflowed(sent[AT+1]), .word_class(sent[AT+2+:CLASS_BITS]),
            .word(sent[AT+2+CLASS_BITS+:WORD_BITS]), .read(read), .address(requests[REQUEST+2+:MOST_ADDRESS_BITS]),
            .stored(stored[PLACE*MOST_STORED_BITS+:MOST_STORED_BITS])
        );
        // The scrubber holds each word for four clocks, and a walk reads on at most three in a row.
        assign requests[REQUEST+:2] = {rewrite && rewritten_node == i && !read, read};
    end

    if (SCRUBS) begin : scrubbed
        flash_scrubber #(.FIRST(FIRST), .LAST(LAST), .PERIOD(PERIOD)) scrub (
            .clk(clk), .reset(held), .may_scrub(may_scrub), .scrubbing(scrubber_pins[4]),
            .scrub_failed(scrubber_pins[3]), .flash_cs_n(scrubber_pins[2]), .flash_sck(scrubber_pins[1]),
            .flash_mosi(scrubber_pins[0]), .flash_miso(flash_miso), .rewrite(rewrite), .node(rewritten_node),
            .rewrite_at(requests[SCRUB+1+:MOST_ADDRESS_BITS]),
            .rewritten(requests[SCRUB+1+MOST_ADDRESS_BITS+:MOST_STORED_BITS])
        );
    end else begin : unscrubbed
        assign scrubber_pins = 5'b00100;
        assign {requests[SCRUB+1+:SCRUB_REQUEST_BITS-1], rewrite, rewritten_node} = 0;
    end
    assign requests[SCRUB] = rewrite;

    // The nodes take turns at the output, one clock each.
    always @* begin
        chosen = 0;
        for (n = FIRST; n <= LAST; n = n + 1) if (word_node == n[NODE_BITS-1:0]) chosen = sent[(n-FIRST)*SENT+:SENT];
    end

    assign ready = age[6] && coder_ready && working == 0;
    assign {word, word_class} = chosen[SENT-1:2];
    assign word_valid = chosen[0] && word_ready;

    always @(posedge clk) begin
        if (!age[6]) age <= age + 1;
        if (bad_feature) has_bad_feature <= 1;
        if (word_ready) word_node <= word_node == LAST[NODE_BITS-1:0] ? FIRST[NODE_BITS-1:0] : word_node + 1;
        if (MAY_OVERFLOW && word_valid && chosen[1]) overflowed <= 1;
        if (held || starts) begin
            refused <= !held && has_bad_feature;
            {has_bad_feature, overflowed} <= 0;
            word_node <= FIRST[NODE_BITS-1:0];
        end
    end
endmodule
