// Reads the intact images of the nodes FIRST to LAST from an SPI flash, once in every PERIOD.
// In the flash each node's words follow a signature, end to end and each with its highest bit first.
module flash_scrubber #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = SCRUB_CLOCKS,
    parameter FIRST = 0,
    parameter LAST = NODES - 1
) (
    input clk,
    input reset,
    input may_scrub,
    output scrubbing,
    output reg scrub_failed,  // until `reset`: some node's signature was wrong, and its words were left alone
    output reg flash_cs_n,
    output reg flash_sck,  // half of `clk`, in mode 0
    output flash_mosi,
    input flash_miso,
    output rewrite,
    output reg [NODE_BITS-1:0] node,
    output reg [MOST_ADDRESS_BITS-1:0] rewrite_at,
    output [MOST_STORED_BITS-1:0] rewritten
);
    localparam [7:0] READ = 8'h03;
    localparam [2:0] IDLE = 0, PAUSE = 1, ASK = 2, SIGNED = 3, VERIFY = 4, RECEIVE = 5, OFFER = 6, NEXT = 7;
    localparam WIDTH = MOST_STORED_BITS > 32 ? MOST_STORED_BITS : 32, TIMER_BITS = $clog2(PERIOD + 1);
    localparam [127:0] LAST_CLOCK = PERIOD - 1;

    // The argument is there because a function needs one.
    function integer pass_clocks(input integer first);
        integer n;
        begin
            pass_clocks = 1;
            for (n = first; n <= LAST; n = n + 1)
                pass_clocks = pass_clocks + 134 + NODE_WORDS[32*n+:32] * (2 * NODE_STORED_BITS[32*n+:32] + 4);
        end
    endfunction

    initial if (PERIOD < {96'd0, pass_clocks(FIRST)}) begin
        $display("error: a scrub takes %0d clocks, which is more than its period", pass_clocks(FIRST));
        $stop;
    end

    reg [2:0] state;
    reg [TIMER_BITS-1:0] clocks;
    reg due;
    reg [6:0] left;  // bits to move, or clocks to wait
    reg [WIDTH-1:0] moving;

    wire [31:0] entry = NODES == 1 ? 0 : 32 * node;
    wire [6:0] width = NODE_STORED_BITS[entry+:7];
    wire [MOST_ADDRESS_BITS-1:0] after_last = NODE_WORDS[entry+:MOST_ADDRESS_BITS];
    wire transferring = state == ASK || state == SIGNED || state == RECEIVE;
    wire ending = left == 1 && (flash_sck || !transferring);
    wire unsigned_copy = state == VERIFY && moving[31:0] != SIGNATURE;

    assign scrubbing = state != IDLE;
    assign flash_mosi = state == ASK && moving[31];
    assign rewrite = state == OFFER;
    assign rewritten = moving[MOST_STORED_BITS-1:0];

    always @(posedge clk) begin
        flash_sck <= transferring && !flash_sck;
        if (flash_sck) moving <= {moving[WIDTH-2:0], flash_miso};
        if (flash_sck || !transferring) left <= left - 1;
        case (state)
            IDLE: begin
                node <= FIRST[NODE_BITS-1:0];
                if (due && may_scrub) {state, left, due} <= {PAUSE, 7'd4, 1'b0};
            end
            PAUSE: begin
                moving[31:0] <= {READ, NODE_FLASH_AT[entry+:24]};
                rewrite_at <= 0;
                if (ending) {state, left, flash_cs_n} <= {ASK, 7'd32, 1'b0};
            end
            ASK: if (ending) {state, left} <= {SIGNED, 7'd32};
            SIGNED: if (ending) state <= VERIFY;
            VERIFY: {state, left} <= {unsigned_copy ? NEXT : RECEIVE, width};
            RECEIVE: if (ending) {state, left} <= {OFFER, 7'd4};
            OFFER: if (ending) begin
                rewrite_at <= rewrite_at + 1;
                {state, left} <= {rewrite_at + 1'b1 == after_last ? NEXT : RECEIVE, width};
            end
            NEXT: begin
                node <= node + 1;
                {state, left, flash_cs_n} <= {node == LAST[NODE_BITS-1:0] ? IDLE : PAUSE, 7'd4, 1'b1};
            end
        endcase
        clocks <= clocks + 1;
        if (reset || clocks == LAST_CLOCK[TIMER_BITS-1:0]) begin
            clocks <= 0;
            due <= 1;
        end
        if (unsigned_copy) scrub_failed <= 1;
        if (reset) {state, flash_cs_n, flash_sck, scrub_failed} <= {IDLE, 3'b100};
    end
endmodule
