// The node behind a byte stream: answers the requests that docs/protocol.md describes, one at a time.
// A byte moves on a clock at which its `valid` and `ready` are both high.
module node (
    input clk,
    input reset,
    input rx_valid,
    input [7:0] rx_data,
    output rx_ready,  // low from the end of a request to the end of its reply
    output tx_valid,
    output [7:0] tx_data,
    input tx_ready
);
    localparam [7:0] VERSION = 1, ALL_PROTECTIONS = 8'b1111, VALUE_BITS = 16, COUNTS_CYCLES = 1;
    localparam [15:0] FEATURES = 512, NODES = 256, REQUEST_BYTES = 2044;
    localparam [31:0] WORDS = 2048;
    localparam [7:0] HELLO = 1, RESET = 2, DEFINE = 3, LOAD = 4, READ = 5, FLIP = 6, INFER = 7, REPLY = 8'h80;
    localparam [7:0] OK = 0, UNKNOWN_COMMAND = 1, NOT_RESET = 2, BAD_ARGUMENT = 3;
    localparam [1:0] TMR = 3;
    localparam [3:0] LISTEN = 0, MEASURE = 1, JUDGE = 2, ANSWER = 3, OBEY = 4, LIMITS = 5, NEXT_WORD = 6, GATHER = 7,
                     USE_WORD = 8, NEXT_ROW = 9, LOOK_UP = 10, START = 11, WALK = 12, SEND = 13, CLOSE = 14;

    reg [3:0] state, after_sending;

    // The request. Its arguments overlap: each command reads its own.
    wire arrived;
    wire [11:0] length;
    wire [111:0] head;
    wire [15:0] half;
    wire [7:0] number = head[7:0], command = head[15:8];
    wire [15:0] asked_features = head[31:16];
    wire [7:0] asked_value_bits = head[39:32], asked_protection = head[47:40];
    wire [31:0] asked_address = head[47:16];
    wire [15:0] asked_count = head[63:48], asked_slot = head[63:48];
    wire [15:0] asked_vertices = head[79:64], asked_trees = head[95:80], asked_depth = head[111:96];
    reg [7:0] last_number, status;
    reg [17:0] words_left;  // from `address` on, that the request concerns
    reg fits;

    // What RESET and DEFINE have set.
    reg was_reset;
    reg [1:0] protection;
    reg [15:0] value_mask;
    reg [8:0] last_feature, node_count;
    (* no_rw_check *) reg [43:0] nodes[0:255];

    // The work in hand.
    reg [10:0] address;
    reg [9:0] half_at;  // in the request: the next piece of a word, or the start of the row
    reg [2:0] halves_asked;
    reg [7:0] slot;
    reg [43:0] current;
    reg [71:0] piece;  // of the reply, or a word on its way to memory
    reg [3:0] piece_bytes;

    wire taken, sent, done, detected;
    wire [10:0] walked_address;
    wire [8:0] feature;
    wire [63:0] word;
    wire [31:0] sum, cycles;

    assign rx_ready = state == LISTEN && !arrived;

    frame_in requests (
        .clk(clk), .reset(reset), .valid(rx_valid && rx_ready), .data(rx_data), .arrived(arrived), .length(length),
        .head(head), .half_at(state == WALK ? half_at + {1'b0, feature} : half_at), .half(half)
    );
    frame_out replies (
        .clk(clk), .reset(reset), .sending(state != LISTEN && state != CLOSE), .valid(state == SEND),
        .data(piece[7:0]), .taken(taken), .idle(sent), .tx_valid(tx_valid), .tx_data(tx_data), .tx_ready(tx_ready)
    );
    // A FLIP that is asked again because its reply was lost must not undo itself.
    image_memory images (
        .clk(clk), .address(state == WALK ? walked_address : address), .word(word),
        .write(state == USE_WORD && (command == LOAD || command == FLIP && number != last_number)),
        .written(command == FLIP ? word ^ piece[63:0] : piece[63:0])
    );
    walker walk (
        .clk(clk), .reset(reset), .start(state == START), .protection(protection), .value_mask(value_mask),
        .last_feature(last_feature), .base(current[43:33]), .last_vertex(current[32:22]), .last_tree(current[21:11]),
        .depth(current[10:0]), .address(walked_address), .word(word), .feature(feature), .code(half), .done(done),
        .detected(detected), .sum(sum), .cycles(cycles)
    );

    task send(input [71:0] bits, input [3:0] bytes, input [3:0] next);
        begin
            piece <= bits;
            piece_bytes <= bytes;
            after_sending <= next;
            state <= SEND;
        end
    endtask

    task accept(input valid);
        status <= command > RESET && !was_reset ? NOT_RESET : valid ? OK : BAD_ARGUMENT;
    endtask

    always @(posedge clk) begin
        case (state)
            LISTEN: if (arrived && command < REPLY) begin
                if (command == DEFINE) words_left <= (protection == TMR ? 3 : 1) * asked_vertices;
                else words_left <= command == READ ? {2'd0, asked_count} : {9'd0, length[11:3]};
                address <= asked_address[10:0];
                half_at <= command == INFER ? 1 : 3;
                slot <= 0;
                state <= MEASURE;
            end
            MEASURE: begin
                fits <= asked_address[31:12] == 0 && {20'd0, asked_address[11:0]} + {14'd0, words_left} <= WORDS;
                state <= JUDGE;
            end
            JUDGE: begin
                case (command)
                    HELLO: accept(length == 2);
                    RESET: accept(length == 6 && asked_features != 0 && asked_features <= FEATURES
                                  && asked_value_bits != 0 && asked_value_bits <= VALUE_BITS && asked_protection < 4);
                    DEFINE: accept(length == 14 && fits && asked_slot <= {7'd0, node_count} && asked_slot < NODES
                                   && asked_trees != 0 && asked_trees <= asked_vertices
                                   && asked_depth < asked_vertices);
                    LOAD, FLIP: accept(length[2:0] == 6 && fits);
                    READ: accept(length == 8 && fits);
                    INFER: accept(node_count != 0);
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
                    node_count <= 0;
                    state <= CLOSE;
                end
                DEFINE: begin
                    nodes[asked_slot[7:0]]
                        <= {address, asked_vertices[10:0] - 11'd1, asked_trees[10:0] - 11'd1, asked_depth[10:0]};
                    node_count <= asked_slot[8:0] + 1;
                    state <= CLOSE;
                end
                INFER: state <= NEXT_ROW;
                default: state <= NEXT_WORD;
            endcase
            LIMITS: send({24'd0, REQUEST_BYTES, WORDS}, 6, CLOSE);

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
            LOOK_UP: begin
                current <= nodes[slot];
                state <= START;
            end
            START: state <= WALK;
            WALK: if (done) begin
                if ({1'b0, slot} + 9'd1 == node_count) begin
                    slot <= 0;
                    half_at <= half_at + {1'b0, last_feature} + 1;
                end else begin
                    slot <= slot + 1;
                end
                send({cycles, detected ? 32'd0 : sum, 7'd0, detected}, 9, NEXT_ROW);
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
