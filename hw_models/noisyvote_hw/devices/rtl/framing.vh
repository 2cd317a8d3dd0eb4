// What both directions of the link share: the bytes of SLIP, and one byte's step of CRC-32.
localparam [7:0] END = 8'hC0, ESC = 8'hDB, ESCAPED_END = 8'hDC, ESCAPED_ESC = 8'hDD;
localparam [31:0] CRC_START = 32'hFFFFFFFF;

function [31:0] crc_step(input [31:0] so_far, input [7:0] octet);
    integer i;
    begin
        crc_step = so_far ^ {24'd0, octet};
        for (i = 0; i < 8; i = i + 1) crc_step = crc_step >> 1 ^ {32{crc_step[0]}} & 32'hEDB88320;
    end
endfunction
