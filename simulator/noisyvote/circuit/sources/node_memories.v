// The block RAMs that hold the images of the nodes FIRST to LAST. All copies of the logic share them.
//
// `requests` has {address, write, read} for each node, the first lowest. Above those it has the scrubber's
// {word, address, strobe}, which a node's `write` stores.
module node_memories #(
    `include "parameters.vh"
    parameter FIRST = 0,
    parameter LAST = NODES - 1,
    parameter COUNT = LAST - FIRST + 1
) (
    input clk,
    /* verilator lint_off UNUSEDSIGNAL */
    input [COUNT*NODE_REQUEST_BITS+SCRUB_REQUEST_BITS-1:0] requests,
    /* verilator lint_on UNUSEDSIGNAL */
    output [COUNT*NODE_REQUEST_BITS+SCRUB_REQUEST_BITS-1:0] in_use,  // the bits of it that matter on this clock
    output [COUNT*MOST_STORED_BITS-1:0] stored
);
    localparam SCRUB = COUNT * NODE_REQUEST_BITS;
    localparam [79:0] DIGITS = "9876543210";

    function [8*NODE_DIGITS-1:0] decimal(input integer number);
        integer i;
        for (i = 0; i < NODE_DIGITS; i = i + 1) decimal[8*i+:8] = DIGITS[8*(number/10**i%10)+:8];
    endfunction

    assign in_use[SCRUB+:SCRUB_REQUEST_BITS] = {{SCRUB_REQUEST_BITS - 1{requests[SCRUB]}}, 1'b1};

    genvar n;
    for (n = FIRST; n <= LAST; n = n + 1) begin : node
        localparam AT = (n - FIRST) * NODE_REQUEST_BITS, WORD_AT = (n - FIRST) * MOST_STORED_BITS;
        localparam WIDTH = NODE_STORED_BITS[32*n+:32], WORDS = NODE_WORDS[32*n+:32] > 1 ? NODE_WORDS[32*n+:32] : 2;
        localparam ADDRESS_BITS = $clog2(WORDS);

        ram #(.WIDTH(WIDTH), .WORDS(WORDS), .ADDRESS_BITS(ADDRESS_BITS), .FILE({"node", decimal(n), ".hex"})) images (
            .clk(clk), .read(requests[AT]), .read_at(requests[AT+2+:ADDRESS_BITS]), .word(stored[WORD_AT+:WIDTH]),
            .write(SCRUBS && requests[AT+1]), .write_at(requests[SCRUB+1+:ADDRESS_BITS]),
            .written(requests[SCRUB+1+MOST_ADDRESS_BITS+:WIDTH])
        );
        assign in_use[AT+:NODE_REQUEST_BITS] = {{MOST_ADDRESS_BITS{requests[AT]}}, 2'b11};
        if (WIDTH < MOST_STORED_BITS) assign stored[WORD_AT+WIDTH+:MOST_STORED_BITS-WIDTH] = 0;
    end
endmodule
