// score = BIAS + the sum over the nodes of weight * sample. combiner_logic.v explains the ports.
//
// A lost node's sample is its stand-in, or, if AVERAGES, the mean of the others by their trust.
module linear_rule #(
    `include "parameters.vh"
    parameter MEAN_BITS = TRUST_BITS + SAMPLE_BITS
) (
    input clk,
    input reset,
    input start,
    input [NODES-1:0] arrived,
    output fetch,
    output reg [NODE_BITS-1:0] fetch_node,
    input fetched,
    input [SAMPLE_BITS-1:0] sample,
    output done,
    output [SCORE_BITS-1:0] score
);
    localparam [2:0] IDLE = 0, BEGIN = 1, FETCH = 2, SCALE = 3, ADD = 4, DIVIDE = 5, MEAN = 6, DONE = 7;
    localparam LAST_NODE = NODES - 1, TOTAL_BITS = SCORE_BITS > MEAN_BITS ? SCORE_BITS : MEAN_BITS;
    localparam FACTOR_BITS = WEIGHT_BITS > TRUST_BITS ? WEIGHT_BITS : TRUST_BITS;

    reg [2:0] state;
    reg averaging;  // in this round of the nodes, and the weighted sum comes in the next
    reg [TRUST_BITS-1:0] trusted;

    wire [31:0] entry = NODES == 1 ? 0 : 32 * fetch_node;
    wire signed [FACTOR_BITS-1:0] weight = NODE_WEIGHT[entry+:FACTOR_BITS];
    wire [FACTOR_BITS-1:0] size = weight < 0 ? -weight : weight, trust = NODE_TRUST[entry+:FACTOR_BITS];
    wire here = arrived[fetch_node], last_node = fetch_node == LAST_NODE[NODE_BITS-1:0];
    wire added, divided;
    wire [SAMPLE_BITS-1:0] mean;
    wire [TOTAL_BITS-1:0] total;

    assign fetch = state == FETCH && here;
    assign done = state == DONE;
    assign score = total[SCORE_BITS-1:0];

    accumulator #(.BITS(TOTAL_BITS), .SAMPLE_BITS(SAMPLE_BITS), .FACTOR_BITS(FACTOR_BITS)) accumulate (
        .clk(clk), .set(state == BEGIN), .first(averaging ? {TOTAL_BITS{1'b0}} : BIAS[TOTAL_BITS-1:0]),
        .add(state == SCALE && (here ? fetched : !averaging)),
        .sample(here ? sample : AVERAGES ? mean : NODE_STAND_IN[entry+:SAMPLE_BITS]),
        .factor(averaging ? trust : size), .negative(!averaging && weight < 0), .done(added), .total(total)
    );
    divider #(.DIVISOR_BITS(TRUST_BITS), .QUOTIENT_BITS(SAMPLE_BITS)) divide (
        .clk(clk), .start(state == DIVIDE), .dividend(total[MEAN_BITS-1:0]), .divisor(trusted), .done(divided),
        .quotient(mean)
    );

    always @(posedge clk) begin
        case (state)
            IDLE: begin
                averaging <= AVERAGES && !(&arrived);
                if (start) state <= BEGIN;
            end
            BEGIN: begin
                {fetch_node, trusted} <= 0;
                state <= FETCH;
            end
            FETCH: begin
                if (here) trusted <= trusted + trust[TRUST_BITS-1:0];
                state <= SCALE;
            end
            SCALE: if (fetched || !here) state <= ADD;
            ADD: if (added) begin
                fetch_node <= fetch_node + 1;
                state <= !last_node ? FETCH : averaging ? DIVIDE : DONE;
            end
            DIVIDE: state <= MEAN;
            MEAN: if (divided) {state, averaging} <= {BEGIN, 1'b0};
            DONE: state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
