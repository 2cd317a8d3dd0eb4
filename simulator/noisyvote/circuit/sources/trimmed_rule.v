// The mean of the samples that arrived, without the lowest and the highest. combiner_logic.v explains the ports.
//
// Each node's sample is ranked by a comparison with all the others, and is added up if its rank is between the cuts.
module trimmed_rule #(
    `include "parameters.vh"
    parameter COUNT_BITS = $clog2(NODES + 1)
) (
    input clk,
    input reset,
    input start,
    input [NODES-1:0] arrived,
    output fetch,
    output [NODE_BITS-1:0] fetch_node,
    input fetched,
    input signed [SAMPLE_BITS-1:0] sample,
    output done,
    output [SCORE_BITS-1:0] score  // it has more bits than a sample, below the point
);
    localparam [2:0] IDLE = 0, FETCH = 1, COMPARE = 2, ADD = 3, DIVIDE = 4, MEAN = 5;
    localparam LAST_NODE = NODES - 1, TOTAL_BITS = SAMPLE_BITS + COUNT_BITS, FRACTION_BITS = SCORE_BITS - SAMPLE_BITS;

    reg [2:0] state;
    reg has_own;  // whether the sample of `node` has been fetched. That of each node follows
    reg signed [SAMPLE_BITS-1:0] own;
    reg [NODE_BITS-1:0] node, other;
    reg [COUNT_BITS-1:0] rank, count, kept;  // the samples below this one, all of them, and those in the total
    reg [TOTAL_BITS-1:0] total;

    wire here = arrived[fetch_node];
    wire [COUNT_BITS-1:0] cut = CUTS[32*count+:COUNT_BITS];
    wire [COUNT_BITS+SCORE_BITS-1:0] dividend;
    wire divided;

    assign fetch = state == FETCH && here;
    assign fetch_node = has_own ? other : node;
    assign done = state == MEAN && divided;
    assign dividend[FRACTION_BITS+:TOTAL_BITS] = total;
    if (FRACTION_BITS > 0) assign dividend[FRACTION_BITS-1:0] = 0;

    divider #(.DIVISOR_BITS(COUNT_BITS), .QUOTIENT_BITS(SCORE_BITS)) divide (
        .clk(clk), .start(state == DIVIDE), .dividend(dividend), .divisor(kept), .done(divided), .quotient(score)
    );

    always @(posedge clk) begin
        case (state)
            IDLE: begin
                {total, kept, node, has_own, other, rank, count} <= 0;
                if (start) state <= FETCH;
            end
            FETCH: state <= here || has_own ? COMPARE : ADD;
            COMPARE: if (fetched || !here) begin
                if (!has_own) own <= sample;
                if (has_own) other <= other + 1;
                if (has_own && here) count <= count + 1;
                if (has_own && here && (sample < own || sample == own && other < node)) rank <= rank + 1;
                has_own <= 1;
                state <= has_own && other == LAST_NODE[NODE_BITS-1:0] ? ADD : FETCH;
            end
            ADD: begin
                if (has_own && rank >= cut && rank < count - cut) begin
                    total <= total + {{COUNT_BITS{own[SAMPLE_BITS-1]}}, own};
                    kept <= kept + 1;
                end
                {has_own, other, rank, count} <= 0;
                node <= node + 1;
                state <= node == LAST_NODE[NODE_BITS-1:0] ? DIVIDE : FETCH;
            end
            DIVIDE: state <= MEAN;
            default: if (divided) state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
