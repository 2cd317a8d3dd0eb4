// One copy of all the logic of `combiner`, which explains the ports. It collects the words, has its rule work out each
// class's score, and decides. A node counts as lost unless all its words arrived.
//
// A rule is given `start`, and raises `done` for one clock with its score. To get a sample it raises `fetch` for one
// clock, and holds `fetch_node` and `fetch_class` until `fetched`.
module combiner_logic #(
    `include "parameters.vh"
    parameter TAKES_SAMPLES = 0,
    parameter BITS = WORD_BITS
) (
    input clk,
    input reset,
    output ready,
    input word_valid,
    input [NODE_BITS-1:0] word_node,
    input [CLASS_BITS-1:0] word_class,
    input [BITS-1:0] word,
    input start,
    output score_valid,
    output reg [CLASS_BITS-1:0] score_class,
    output [SCORE_BITS-1:0] score,
    output done,
    output answered,
    output reg [CLASS_BITS-1:0] decision,
    output degraded
);
    localparam [2:0] CLEAR = 0, READY = 1, ROLL_CALL = 2, NOTE = 3, BEGIN = 4, SCORE = 5, DONE = 6;
    localparam LAST_NODE = NODES - 1, LAST_CLASS = CLASSES - 1, PLACE_BITS = NODE_BITS + CLASS_BITS;

    // As in node_group_logic.v, nothing is done until the block RAM works.
    reg [6:0] age = 0;
    wire held = reset || !age[6];

    reg [2:0] state;
    reg [NODE_BITS-1:0] node;
    reg [NODES-1:0] arrived;
    reg decoding;
    reg signed [SCORE_BITS-1:0] best;

    wire last_node = node == LAST_NODE[NODE_BITS-1:0], last_class = score_class == LAST_CLASS[CLASS_BITS-1:0];
    wire clearing = state == CLEAR, begins = state == BEGIN && answered;
    wire positive = !score[SCORE_BITS-1] && (TIE_IS_POSITIVE || score != 0);
    wire is_number, present, fetch, decoded, scored;
    wire fetched = decoded && !decoding;
    wire [NODE_BITS-1:0] fetch_node;
    wire [CLASS_BITS-1:0] fetch_class;
    wire [BITS-1:0] kept;
    wire [SAMPLE_BITS-1:0] sample;

    // A float with the top exponent is infinite or not a number, and counts as lost.
    if (FORMAT == "float" && !TAKES_SAMPLES) assign is_number = ~&word[BITS-2:MANTISSA_BITS];
    else assign is_number = 1;

    ram #(.WIDTH(1 + BITS), .WORDS(1 << PLACE_BITS), .ADDRESS_BITS(PLACE_BITS)) inbox (
        .clk(clk), .read(state == ROLL_CALL || state == SCORE && fetch), .word({present, kept}),
        .read_at(state == SCORE ? {fetch_node, fetch_class} : {node, score_class}),
        .write(clearing || word_valid && ready), .write_at(clearing ? {node, score_class} : {word_node, word_class}),
        .written({is_number && !clearing, word})
    );
    word_decoder #(.TAKES_SAMPLES(TAKES_SAMPLES), .BITS(BITS)) decode (
        .clk(clk), .start(decoding), .node(fetch_node), .word_class(fetch_class), .word(kept), .done(decoded),
        .sample(sample)
    );

    if (RULE == "linear") begin : linear
        linear_rule rule (
            .clk(clk), .reset(held), .start(begins), .arrived(arrived), .fetch(fetch), .fetch_node(fetch_node),
            .fetched(fetched), .sample(sample), .done(scored), .score(score)
        );
        assign fetch_class = score_class;
    end else if (RULE == "vote") begin : vote
        vote_rule rule (
            .clk(clk), .reset(held), .start(begins), .arrived(arrived), .score_class(score_class), .fetch(fetch),
            .fetch_node(fetch_node), .fetch_class(fetch_class), .fetched(fetched), .sample(sample), .done(scored),
            .score(score)
        );
    end else begin : trimmed
        trimmed_rule rule (
            .clk(clk), .reset(held), .start(begins), .arrived(arrived), .fetch(fetch), .fetch_node(fetch_node),
            .fetched(fetched), .sample(sample), .done(scored), .score(score)
        );
        assign fetch_class = score_class;
    end

    assign ready = state == READY;
    assign score_valid = state == SCORE && scored;
    assign done = state == DONE;
    assign answered = |arrived;
    assign degraded = !(&arrived);

    // Moves to the next word, of this class or else of the next, and to the state `after` once past the last.
    task step(input [2:0] again, input [2:0] after);
        begin
            node <= last_node ? 0 : node + 1;
            if (last_node) score_class <= last_class ? 0 : score_class + 1;
            state <= last_node && last_class ? after : again;
        end
    endtask

    always @(posedge clk) begin
        if (!age[6]) age <= age + 1;
        decoding <= fetch;
        case (state)
            CLEAR: step(CLEAR, READY);
            READY: begin
                arrived <= {NODES{1'b1}};
                decision <= 0;
                if (start) state <= ROLL_CALL;
            end
            ROLL_CALL: state <= NOTE;
            NOTE: begin
                if (!present) arrived[node] <= 0;
                step(ROLL_CALL, BEGIN);
            end
            BEGIN: state <= answered ? SCORE : DONE;
            SCORE: if (scored) begin
                if (CLASSES == 1) decision <= DECIDES && positive == POSITIVE ? 1 : 0;
                else if (score_class == 0 || $signed(score) > best) {best, decision} <= {score, score_class};
                score_class <= last_class ? 0 : score_class + 1;
                state <= last_class ? DONE : BEGIN;
            end
            default: state <= CLEAR;
        endcase
        if (held) {state, node, score_class} <= {CLEAR, {PLACE_BITS{1'b0}}};
    end
endmodule
