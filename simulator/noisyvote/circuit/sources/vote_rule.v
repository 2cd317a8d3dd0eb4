// Counts the votes of the nodes that arrived. combiner_logic.v explains the ports.
//
// With one word, a node votes by its sample's sign. Among many classes, it votes for those of its largest samples.
module vote_rule #(
    `include "parameters.vh"
    parameter LAST_CLASS = CLASSES - 1
) (
    input clk,
    input reset,
    input start,
    input [NODES-1:0] arrived,
    input [CLASS_BITS-1:0] score_class,
    output fetch,
    output reg [NODE_BITS-1:0] fetch_node,
    output [CLASS_BITS-1:0] fetch_class,
    input fetched,
    input signed [SAMPLE_BITS-1:0] sample,
    output done,
    output reg [SCORE_BITS-1:0] score
);
    localparam [2:0] IDLE = 0, FETCH = 1, COMPARE = 2, COUNT = 3, DONE = 4;
    localparam LAST_NODE = NODES - 1;

    reg [2:0] state;
    reg has_own;  // whether the sample of `score_class` has been fetched. That of each class follows
    reg signed [SAMPLE_BITS-1:0] own;
    reg [CLASS_BITS-1:0] rival;
    reg beaten;

    wire here = arrived[fetch_node];

    assign fetch = state == FETCH && here;
    assign fetch_class = has_own ? rival : score_class;
    assign done = state == DONE;

    always @(posedge clk) begin
        case (state)
            IDLE: begin
                {score, fetch_node, has_own, rival, beaten} <= 0;
                if (start) state <= FETCH;
            end
            FETCH: state <= here ? COMPARE : COUNT;
            COMPARE: if (fetched) begin
                if (!has_own) own <= sample;
                if (has_own) rival <= rival + 1;
                if (has_own && sample > own) beaten <= 1;
                has_own <= 1;
                state <= CLASSES == 1 || has_own && rival == LAST_CLASS[CLASS_BITS-1:0] ? COUNT : FETCH;
            end
            COUNT: begin
                if (here && (CLASSES == 1 ? own > 0 : !beaten)) score <= score + 1;
                if (here && CLASSES == 1 && own < 0) score <= score - 1;
                {has_own, rival, beaten} <= 0;
                fetch_node <= fetch_node + 1;
                state <= fetch_node == LAST_NODE[NODE_BITS-1:0] ? DONE : FETCH;
            end
            default: state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
