// The node's logic, without its block RAMs: answers the requests of docs/reference/protocol.md, one at a time.
module node_logic #(
    parameter CLOCK_HZ = 12_000_000
) (
    input clk,
    input reset,
    input rx_valid,
    input [7:0] rx_data,
    output rx_ready,
    output tx_valid,
    output [7:0] tx_data,
    input tx_ready,
    // The request, 16 bits at a time. Each memory answers one clock after a read.
    output request_write,
    output [9:0] request_write_at,
    output [15:0] request_written,
    output request_read,
    output [9:0] request_read_at,
    input [15:0] half,
    // The table of nodes: each one's address, last vertex, last tree and depth
    output entry_write,
    output entry_read,
    output [7:0] entry_at,
    output [43:0] entry_written,
    input [43:0] entry,
    // The images
    output image_write,
    output image_read,
    output [10:0] image_at,
    output [43:0] image_written,
    input [43:0] stored
);
    // Of each word the memory keeps the check bits, the leaf flag, 11 bits of pointer, 9 of feature and 16 of value.
    localparam [63:0] STORED = 64'hFF1FFDFF0000FFFF;
    localparam [7:0] VERSION = 2, ALL_PROTECTIONS = 8'b1111, VALUE_BITS = 16, COUNTS_CYCLES = 1;
    localparam [15:0] FEATURES = 512, NODES = 256, REQUEST_BYTES = 2044;
    localparam [31:0] WORDS = 2048;
    localparam [7:0] HELLO = 1, RESET = 2, DEFINE = 3, LOAD = 4, READ = 5, FLIP = 6, INFER = 7, SCRUB = 8,
                     CATEGORIES = 10;
    localparam [7:0] REPLY = 8'h80;
    localparam [7:0] OK = 0, UNKNOWN_COMMAND = 1, NOT_RESET = 2, BAD_ARGUMENT = 3;
    localparam [1:0] TMR = 3;
    localparam [3:0] LISTEN = 0, MEASURE = 1, JUDGE = 2, ANSWER = 3, OBEY = 4, LIMITS = 5, NEXT_WORD = 6, GATHER = 7,
                     USE_WORD = 8, NEXT_ROW = 9, LOOK_UP = 10, START = 11, WALK = 12, SEND = 13, CLOSE = 14,
                     SCRUBBING = 15;

    reg [3:0] state, after_sending;

    // The request. Its arguments overlap: each command reads its own.
    wire arrived;
    wire [11:0] length;
    wire [111:0] head;
    wire [7:0] number = head[7:0], command = head[15:8];
    wire [15:0] asked_features = head[31:16];
    wire [7:0] asked_value_bits = head[39:32], asked_protection = head[47:40];
    wire [31:0] asked_address = head[47:16];
    wire [15:0] asked_slot = head[63:48];
    wire [15:0] asked_vertices = head[79:64], asked_trees = head[95:80], asked_depth = head[111:96];
    wire [31:0] asked_words = head[79:48], asked_period_us = head[111:80];
    reg [7:0] last_number, status;
    reg [13:0] words_left;  // from `address` on, that the request concerns; any too many count as 8,192 or more
    wire [14:0] asked_end = {3'd0, asked_address[11:0]} + {1'b0, words_left};
    reg fits;

    // What RESET, CATEGORIES and DEFINE have set.
    reg was_reset;
    reg [1:0] protection;
    reg [15:0] value_mask;
    reg [8:0] last_feature, node_count;
    reg [9:0] first_category;

    // The work in hand.
    reg [10:0] address;
    reg [9:0] half_at;  // in the request: the next piece of a word, or the start of the row
    reg [2:0] halves_asked;
    reg [7:0] slot;
    reg [71:0] piece;  // of the reply, or a word on its way to memory
    reg [3:0] piece_bytes;

    wire taken, sent, done, detected, corrected, walker_reads, walker_writes, walker_reads_code;
    wire scrubbing, scrubbed, scrub_looks_up, scrub_starts, may_write;
    wire [10:0] walked_address, scrubbed_vertex;
    wire [8:0] feature;
    wire [7:0] scrubbed_slot;
    wire [63:0] word, mended;
    wire [27:0] sum;
    wire [24:0] cycles;
    wire [31:0] repaired;
    wire walking = state == WALK || scrubbing, obeying = state == OBEY;

    assign rx_ready = state == LISTEN && !arrived;
    assign request_read = state == GATHER && halves_asked != 4 || walker_reads_code;
    assign request_read_at = state == WALK ? half_at + {1'b0, feature} : half_at;
    assign entry_write = obeying && command == DEFINE;
    assign entry_read = state == LOOK_UP || scrub_looks_up;
    assign entry_at = scrubbing ? scrubbed_slot : obeying ? asked_slot[7:0] : slot;
    assign entry_written = {address, asked_vertices[10:0] - 11'd1, asked_trees[10:0] - 11'd1, asked_depth[10:0]};
    // A FLIP that is asked again because its reply was lost must not undo itself.
    assign image_write = walker_writes && may_write
                         || state == USE_WORD && (command == LOAD || command == FLIP && number != last_number);
    assign image_read = walker_reads || state == NEXT_WORD;
    assign image_at = walking ? walked_address : address;

    frame_in requests (
        .clk(clk), .reset(reset), .valid(rx_valid && rx_ready), .data(rx_data), .arrived(arrived), .length(length),
        .head(head), .write(request_write), .write_at(request_write_at), .written(request_written)
    );
    frame_out replies (
        .clk(clk), .reset(reset), .sending(state != LISTEN && state != CLOSE), .valid(state == SEND),
        .data(piece[7:0]), .taken(taken), .idle(sent), .tx_valid(tx_valid), .tx_data(tx_data), .tx_ready(tx_ready)
    );
    stored_bits #(.STORED(STORED), .WIDTH(44)) wiring (
        .word_in(scrubbing ? mended : command == FLIP ? word ^ piece[63:0] : piece[63:0]), .to_memory(image_written),
        .from_memory(stored), .word_out(word)
    );
    walker walk (
        .clk(clk), .reset(reset), .start(state == START || scrub_starts), .protection(protection),
        .value_mask(value_mask), .last_feature(last_feature), .first_category(first_category),
        .base(entry[43:33]), .last_vertex(entry[32:22]),
        .last_tree(entry[21:11]), .depth(entry[10:0]), .scrubbing(scrubbing), .scrubbed(scrubbed_vertex),
        .read(walker_reads), .write(walker_writes), .address(walked_address), .word(word), .written(mended),
        .read_code(walker_reads_code), .feature(feature), .code(half), .done(done), .detected(detected),
        .corrected(corrected), .sum(sum), .cycles(cycles)
    );
    scrubber #(.CLOCK_HZ(CLOCK_HZ)) scrub (
        .clk(clk), .stop(reset || obeying && command == RESET), .start(obeying && command == SCRUB),
        .asked_period_us(asked_period_us), .asked_first(asked_address[11:0]), .asked_end(asked_end[11:0]),
        .may_work(state == LISTEN || state == SCRUBBING && !scrubbed), .finished(scrubbed), .busy(scrubbing),
        .repaired(repaired), .node_count(node_count), .look_up(scrub_looks_up), .slot(scrubbed_slot),
        .last_vertex(entry[32:22]), .walk(scrub_starts), .vertex(scrubbed_vertex), .address(walked_address),
        .may_write(may_write), .done(done), .corrected(corrected)
    );

    // Whether 1 <= asked <= most, for a power of two. A comparison would cost a carry chain.
    function from_one_to(input [15:0] most, input [15:0] asked);
        from_one_to = asked == most || asked != 0 && (asked & ~(most - 16'd1)) == 0;
    endfunction

    task send(input [71:0] bits, input [3:0] bytes, input [3:0] next);
        begin
            piece <= bits;
            piece_bytes <= bytes;
            after_sending <= next;
            state <= SEND;
        end
    endtask

    task accept(input valid);
        status <= command != HELLO && command != RESET && !was_reset ? NOT_RESET : valid ? OK : BAD_ARGUMENT;
    endtask

    always @(posedge clk) begin
        case (state)
            LISTEN: if (arrived && !command[7]) begin
                case (command)
                    DEFINE: words_left <= (protection == TMR ? 14'd3 : 14'd1) * asked_vertices[11:0]
                                          | {asked_vertices[15:12] != 0, 13'd0};
                    READ, SCRUB: words_left <= {
                        asked_words[15:12] != 0 || command == SCRUB && asked_words[31:16] != 0, 1'b0, asked_words[11:0]
                    };
                    default: words_left <= {5'd0, length[11:3]};
                endcase
                address <= asked_address[10:0];
                half_at <= command == INFER ? 1 : 3;
                slot <= 0;
                state <= MEASURE;
            end
            MEASURE: begin
                fits <= asked_address[31:12] == 0 && (asked_end == 0 || from_one_to(WORDS[15:0], {1'b0, asked_end}));
                if (!scrubbing) state <= JUDGE;
            end
            JUDGE: begin
                case (command)
                    HELLO: accept(length == 2);
                    RESET: accept(length == 6 && from_one_to(FEATURES, asked_features)
                                  && from_one_to({8'd0, VALUE_BITS}, {8'd0, asked_value_bits})
                                  && asked_protection[7:2] == 0);
                    DEFINE: accept(length == 14 && fits && asked_slot[15:8] == 0 && asked_slot[8:0] <= node_count
                                   && from_one_to(WORDS[15:0], asked_trees) && asked_trees[11:0] <= asked_vertices[11:0]
                                   && asked_depth[15:12] == 0 && asked_depth[11:0] < asked_vertices[11:0]);
                    LOAD, FLIP: accept(length[2:0] == 6 && fits);
                    READ: accept(length == 8 && fits);
                    INFER: accept(node_count != 0);
                    SCRUB: accept(length == 14 && fits);
                    CATEGORIES: accept(length == 4 && asked_features[15:9] == 0 && asked_features[8:0] <= last_feature);
                    default: status <= UNKNOWN_COMMAND;
                endcase
                state <= ANSWER;
            end
            ANSWER: send({48'd0, status, command | REPLY, number}, 3, status == OK ? OBEY : CLOSE);
            OBEY: case (command)
                HELLO: send({8'd0, NODES, FEATURES, COUNTS_CYCLES, VALUE_BITS, ALL_PROTECTIONS, VERSION}, 8, LIMITS);
                RESET: begin
                    was_reset <= 1;
                    protection <= asked_protection[1:0];
                    value_mask <= ~(16'hFFFF << asked_value_bits[4:0]);
                    last_feature <= asked_features[8:0] - 1;
                    first_category <= FEATURES[9:0];
                    node_count <= 0;
                    state <= CLOSE;
                end
                CATEGORIES: begin
                    first_category <= {1'b0, asked_features[8:0]};
                    state <= CLOSE;
                end
                DEFINE: begin
                    node_count <= asked_slot[8:0] + 1;
                    state <= CLOSE;
                end
                INFER: state <= NEXT_ROW;
                SCRUB: state <= SCRUBBING;
                default: state <= NEXT_WORD;
            endcase
            LIMITS: send({24'd0, REQUEST_BYTES, WORDS}, 6, CLOSE);
            SCRUBBING: if (scrubbed) send({40'd0, repaired}, 5, CLOSE);  // and a 0, as it has no intact copy

            // LOAD, READ and FLIP
            NEXT_WORD: begin
                halves_asked <= 0;
                state <= words_left == 0 ? CLOSE : command == READ ? USE_WORD : GATHER;
            end
            GATHER: begin  // each half comes a clock after it is asked for
                piece[63:0] <= {half, piece[63:16]};
                halves_asked <= halves_asked + 1;
                if (halves_asked == 4) state <= USE_WORD;
                else half_at <= half_at + 1;
            end
            USE_WORD: begin
                address <= address + 1;
                words_left <= words_left - 1;
                if (command == READ) send({8'd0, word}, 8, NEXT_WORD);
                else state <= NEXT_WORD;
            end

            // INFER
            NEXT_ROW: state <= {1'b0, half_at} + {2'd0, last_feature} < length[11:1] ? LOOK_UP : CLOSE;
            LOOK_UP: state <= START;
            START: state <= WALK;
            WALK: if (done) begin
                if ({1'b0, slot} + 9'd1 == node_count) begin
                    slot <= 0;
                    half_at <= half_at + {1'b0, last_feature} + 1;
                end else begin
                    slot <= slot + 1;
                end
                send({7'd0, cycles, {4{sum[27]}}, sum, 7'd0, detected}, 9, NEXT_ROW);
            end

            SEND: if (taken) begin
                piece <= piece >> 8;
                piece_bytes <= piece_bytes - 1;
                if (piece_bytes == 1) state <= after_sending;
            end
            default: if (sent) begin
                last_number <= number;
                state <= LISTEN;
            end
        endcase
        if (reset) begin
            was_reset <= 0;
            state <= LISTEN;
        end
    end
endmodule
