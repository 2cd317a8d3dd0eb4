// The test bench of strike_export.py. It runs rows until a scrub has ended, and then each row once more.
module struck_lut #(
    parameter NUMBER = 0,
    parameter [15:0] LUT_INIT = 0
) (
    input I0,
    input I1,
    input I2,
    input I3,
    output O
);
    wire [15:0] contents = LUT_INIT ^ (striker.lut == NUMBER ? striker.flip : 16'd0);
    assign O = contents[{I3, I2, I1, I0}];
endmodule

module striker #(
    `include "parameters.vh"
    parameter ROWS = `ROWS
);
    int lut = -1, bit_number = 0, sent_bits = 0, last_inference = 1 << 30;
    logic [15:0] flip = 0;
    logic clk = 0, reset = 1, feature_write = 0, start = 0, may_scrub = 1, flash_miso = 1;
    logic [FEATURE_BITS-1:0] feature_at = 0;
    logic [31:0] feature = 0, command = 0, rows[ROWS*FEATURES];
    logic [NODES-1:0] muted = 0;
    logic [7:0] flash[FLASH_BYTES];
    logic [CLASSES*SCORE_BITS-1:0] scores = 0;
    wire ready, score_valid, done, answered, degraded, refused, overflowed, failed;
    wire scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi;
    wire [CLASS_BITS-1:0] score_class, decision;
    wire [SCORE_BITS-1:0] score;

    ensemble chip (.*);

    always #1 clk = !clk;
    always @(posedge clk) if (score_valid) scores[score_class*SCORE_BITS+:SCORE_BITS] <= score;

    wire [31:0] address = command - 32'h03000000 - FLASH_AT + (sent_bits - 32) / 8;
    always @(posedge flash_sck or posedge flash_cs_n) begin
        sent_bits <= flash_cs_n ? 0 : sent_bits + 1;
        if (sent_bits < 32) command <= {command[30:0], flash_mosi};
    end
    always @(negedge flash_sck) flash_miso <= sent_bits < 32 || address >= FLASH_BYTES || flash[address][7-sent_bits%8];

    task automatic wait_for(bit is_done);
        for (longint waited = 0; failed || !(is_done ? done : ready); waited++) begin
            if (failed || waited > `TIME_OUT) begin
                $display("stopped");
                $finish;
            end
            @(negedge clk);
        end
    endtask

    initial begin
        void'($value$plusargs("lut=%d", lut));
        void'($value$plusargs("bit=%d", bit_number));
        flip = 1 << bit_number;
        $readmemh("rows.hex", rows);
        $readmemh("flash.hex", flash);
        @(negedge clk) reset = 0;
        for (int inference = 0; inference < last_inference; inference++) begin
            for (int at = 0; at < FEATURES; at++) begin
                wait_for(0);
                {feature_write, feature_at, feature} = {1'b1, FEATURE_BITS'(at), rows[inference%ROWS*FEATURES+at]};
                @(negedge clk) feature_write = 0;
            end
            wait_for(0);
            start = 1;
            @(negedge clk) start = 0;
            wait_for(1);
            if (!answered || degraded || refused) $display("flagged");
            else $display("result %0d %0h", decision, scores);
            if (scrub_failed) last_inference = 0;
            if (scrub_failed) $display("flagged");
            if (last_inference == 1 << 30 && (!scrubbing || inference > 20 * ROWS)) last_inference = inference + 1 + ROWS;
        end
        $finish;
    end
endmodule
