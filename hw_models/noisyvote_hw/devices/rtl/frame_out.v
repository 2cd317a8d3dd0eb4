// Sends a frame. It opens when `sending` rises, takes the body's bytes, and closes when `sending` falls.
module frame_out (
    input clk,
    input reset,
    input sending,
    input valid,
    input [7:0] data,
    output taken,
    output idle,
    output tx_valid,
    output [7:0] tx_data,
    input tx_ready
);
    `include "framing.vh"
    localparam [2:0] IDLE = 0, OPEN = 1, BODY = 2, CRC = 3, CLOSE = 4;

    reg [2:0] state;
    reg [31:0] crc;
    reg [1:0] crc_bytes_sent;
    reg escaped;  // the ESC has gone, and the second byte of the pair is due

    wire delimiting = state == OPEN || state == CLOSE;
    wire offering = state == CRC || state == BODY && valid;
    wire [7:0] plain = state == BODY ? data : ~crc[7:0];
    wire special = plain == END || plain == ESC;
    wire gone = offering && tx_ready && (!special || escaped);

    assign taken = state == BODY && gone;
    assign idle = state == IDLE;
    assign tx_valid = delimiting || offering;
    assign tx_data = delimiting ? END : !special ? plain : !escaped ? ESC : plain == END ? ESCAPED_END : ESCAPED_ESC;

    always @(posedge clk) begin
        if (offering && tx_ready) escaped <= !gone;
        case (state)
            IDLE: if (sending) begin
                crc <= CRC_START;
                crc_bytes_sent <= 0;
                escaped <= 0;
                state <= OPEN;
            end
            OPEN: if (tx_ready) state <= BODY;
            BODY: begin
                if (gone) crc <= crc_step(crc, data);
                if (!sending) state <= CRC;
            end
            CRC: if (gone) begin
                crc <= crc >> 8;
                crc_bytes_sent <= crc_bytes_sent + 1;
                if (crc_bytes_sent == 3) state <= CLOSE;
            end
            default: if (tx_ready) state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
