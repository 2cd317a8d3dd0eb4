// A UART with 8 data bits, no parity and 1 stop bit.
module uart #(
    parameter CLOCKS_PER_BIT = 104
) (
    input clk,
    input reset,
    input rx,
    output tx,
    output reg rx_valid,  // for one clock
    output reg [7:0] rx_data,
    input tx_valid,
    input [7:0] tx_data,
    output tx_ready
);
    localparam WIDTH = $clog2(CLOCKS_PER_BIT);
    localparam integer BIT = CLOCKS_PER_BIT - 1, HALF_BIT = CLOCKS_PER_BIT / 2 - 1;

    reg [2:0] rx_history;  // two stages against metastability, and one to see the start bit's edge
    reg [WIDTH-1:0] rx_wait, tx_wait;
    reg [3:0] rx_bits_left, tx_bits_left;
    reg [8:0] tx_bits = 9'h1FF;

    wire level = rx_history[1];

    assign tx = tx_bits[0];
    assign tx_ready = tx_bits_left == 0;

    always @(posedge clk) begin
        rx_history <= {rx_history[1:0], rx};
        rx_valid <= 0;
        if (reset) begin
            rx_bits_left <= 0;
        end else if (rx_bits_left == 0) begin
            rx_wait <= HALF_BIT[WIDTH-1:0];
            if (rx_history[2] && !level) rx_bits_left <= 10;
        end else if (rx_wait != 0) begin
            rx_wait <= rx_wait - 1;
        end else begin  // the middle of a bit
            rx_wait <= BIT[WIDTH-1:0];
            rx_bits_left <= rx_bits_left == 10 && level ? 0 : rx_bits_left - 1;  // a glitch is no start bit
            if (rx_bits_left == 1) rx_valid <= level;
            else rx_data <= {level, rx_data[7:1]};
        end
    end

    always @(posedge clk) begin
        if (reset) begin
            tx_bits <= 9'h1FF;
            tx_bits_left <= 0;
        end else if (tx_ready) begin
            tx_wait <= BIT[WIDTH-1:0];
            if (tx_valid) begin
                tx_bits <= {tx_data, 1'b0};
                tx_bits_left <= 10;
            end
        end else if (tx_wait != 0) begin
            tx_wait <= tx_wait - 1;
        end else begin
            tx_wait <= BIT[WIDTH-1:0];
            tx_bits <= {1'b1, tx_bits[8:1]};
            tx_bits_left <= tx_bits_left - 1;
        end
    end
endmodule
