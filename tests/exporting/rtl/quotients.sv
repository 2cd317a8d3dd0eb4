// Prints what the divider makes of every weighted sum of 4-bit samples, for each total weight of 3 bits.
module quotients;
    logic clk = 0, start = 0;
    logic [6:0] dividend;
    logic [2:0] divisor;
    wire [3:0] quotient;
    wire done;

    always #1 clk = !clk;

    divider #(.DIVISOR_BITS(3), .QUOTIENT_BITS(4)) divide (.*);

    initial begin
        for (int weight = 1; weight < 8; weight++) for (int sum = -8 * weight; sum <= 7 * weight; sum++) begin
            @(negedge clk) {dividend, divisor, start} = {7'(sum), 3'(weight), 1'b1};
            @(negedge clk) start = 0;
            repeat (6) @(negedge clk);
            if (done) $display("%0d %0d %0d", sum, weight, $signed(quotient));
        end
        $finish;
    end
endmodule
