// Walks one node's image on one row. noisyvote_hw/memory/image.py is the reference, and layout.py gives the word.
//
// A leaf takes 2 clocks and a branch 3. Parity adds 1 to each, SECDED 2 and TMR 3.
module walker (
    input clk,
    input reset,
    input start,
    // These hold still from `start` to `done`.
    input [1:0] protection,
    input [15:0] value_mask,
    input [8:0] last_feature,
    input [10:0] base,
    input [10:0] last_vertex,
    input [10:0] last_tree,
    input [10:0] depth,
    // Both memories answer one clock later.
    output [10:0] address,
    input [63:0] word,
    output [8:0] feature,
    input [15:0] code,
    // The result, which is valid while `done`.
    output done,
    output reg detected,
    output reg [31:0] sum,
    output reg [31:0] cycles
);
    localparam [1:0] NONE = 0, SECDED = 2, TMR = 3;
    localparam [2:0] DONE = 0, FETCH = 1, CHECK = 2, CORRECT = 3, SECOND = 4, VOTE = 5, DECODE = 6, COMPARE = 7;
    // The bits that each Hamming check covers, its own among them; the last check comes first.
    localparam [6*64-1:0] COVERED = {
        64'h41FFFFFFFC000000, 64'h21FFFE0003FFF800, 64'h11FE01FE03FC07F0,
        64'h09E1E1E1E3C3C78E, 64'h059999999B33366D, 64'h0355555556AAAD5B
    };

    // The narrowest mask that lets every index up to `last` through.
    function [10:0] index_mask(input [10:0] last);
        reg [10:0] two, four, eight;
        begin
            two = last | last >> 1;
            four = two | two >> 2;
            eight = four | four >> 4;
            index_mask = eight | eight >> 8;
        end
    endfunction

    // A single error lies at the one bit that all the failing checks cover, and none of the others.
    function [63:0] suspect(input [5:0] checks);
        integer j;
        begin
            suspect = ~64'd0;
            for (j = 0; j < 6; j = j + 1) suspect = suspect & (COVERED[64*j+:64] ^ {64{!checks[j]}});
        end
    endfunction

    reg [2:0] state;
    reg [11:0] at;
    reg [1:0] copy;
    reg [10:0] leaves, branches, pointer_mask;
    reg [15:0] threshold;
    reg [63:0] checked, second;
    reg [5:0] failed;
    reg odd;
    integer check;

    /* verilator lint_off UNUSEDSIGNAL */
    reg [10:0] feature_mask;
    wire [63:0] vertex = protection == NONE ? word : checked;
    /* verilator lint_on UNUSEDSIGNAL */
    wire [15:0] value = vertex[15:0] & value_mask;
    wire negative = |(value & ~(value_mask >> 1));

    assign address = base + at[10:0] + (protection == TMR ? {at[9:0], 1'b0} + {9'd0, copy} : 11'd0);
    assign feature = vertex[40:32] & feature_mask[8:0];
    assign done = state == DONE;

    task fail;
        begin
            detected <= 1;
            state <= DONE;
        end
    endtask

    always @(posedge clk) begin
        if (!done) cycles <= cycles + 1;
        case (state)
            DONE: if (start) begin
                pointer_mask <= index_mask(last_vertex);
                feature_mask <= index_mask({2'd0, last_feature});
                at <= 0;
                copy <= 0;
                leaves <= 0;
                branches <= 0;
                detected <= 0;
                sum <= 0;
                cycles <= 0;
                state <= FETCH;
            end
            FETCH: begin
                copy <= 1;
                state <= protection == NONE ? DECODE : CHECK;
                if (at > {1'b0, last_vertex}) fail;
            end
            CHECK: begin
                checked <= word;
                odd <= ^word;
                for (check = 0; check < 6; check = check + 1) failed[check] <= ^(word & COVERED[64*check+:64]);
                copy <= 2;
                state <= protection == SECDED ? CORRECT : protection == TMR ? SECOND : DECODE;
            end
            CORRECT: begin
                if (odd) checked <= checked ^ suspect(failed);
                state <= DECODE;
                if (!odd && failed != 0) fail;
                odd <= 0;
            end
            SECOND: begin
                second <= word;
                state <= VOTE;
            end
            VOTE: begin
                checked <= checked & second | checked & word | second & word;
                odd <= 0;
                state <= DECODE;
            end
            DECODE: begin
                at <= {1'b0, vertex[52:42] & pointer_mask};
                copy <= 0;
                if (vertex[56]) begin
                    sum <= sum + {{16{negative}}, negative ? value | ~value_mask : value};
                    leaves <= leaves + 1;
                    branches <= 0;
                    state <= leaves == last_tree ? DONE : FETCH;
                end else begin
                    threshold <= value;
                    branches <= branches + 1;
                    state <= COMPARE;
                    if (feature > last_feature || branches == depth) fail;
                end
                if (protection != NONE && odd) fail;
            end
            COMPARE: begin
                if (code > threshold) at <= at + 1;
                state <= FETCH;
            end
        endcase
        if (reset) state <= DONE;
    end
endmodule
