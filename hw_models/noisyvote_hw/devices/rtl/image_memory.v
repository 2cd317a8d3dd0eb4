// 2,048 words of block RAM. Of each 64-bit word it keeps the check bits, the leaf flag, 11 bits of pointer, 9 of
// feature and 16 of value. The rest read as zero.
module image_memory (
    input clk,
    input [10:0] address,
    input write,
    /* verilator lint_off UNUSEDSIGNAL */
    input [63:0] written,
    /* verilator lint_on UNUSEDSIGNAL */
    output [63:0] word  // one clock after the address
);
    (* no_rw_check *) reg [43:0] words[0:2047];
    reg [43:0] kept;

    assign word = {kept[43:36], 3'd0, kept[35:25], 1'd0, kept[24:16], 16'd0, kept[15:0]};

    always @(posedge clk) begin
        if (write) words[address] <= {written[63:56], written[52:42], written[40:32], written[15:0]};
        kept <= words[address];
    end
endmodule
