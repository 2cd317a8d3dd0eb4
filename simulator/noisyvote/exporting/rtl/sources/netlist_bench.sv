// Runs the synthesised `ensemble` through its ports, on the vectors that damage no memory: first from the images that
// configuration loads, and then during and after a scrub. It shows that synthesis read the sources as simulation does.
`include "vectors.vh"

module netlist_bench #(
    `include "parameters.vh"
    parameter VECTORS = `VECTORS
);
    logic clk = 0, reset = 1, feature_write = 0, start = 0, may_scrub = 0;
    logic [FEATURE_BITS-1:0] feature_at;
    logic [31:0] feature;
    logic [NODES-1:0] muted;
    wire ready, score_valid, done, answered, degraded, refused, overflowed, failed;
    wire scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi, flash_miso;
    wire [CLASS_BITS-1:0] score_class, decision;
    wire [SCORE_BITS-1:0] score;
    logic [63:0] vectors[`NUMBERS];
    longint waited = 0;
    int passed = 0;

    always #1 clk = !clk;
    always @(posedge clk) begin
        waited <= ready ? 0 : waited + 1;
        if (waited > `TIME_OUT) $fatal(1, "the netlist hangs");
    end

    ensemble chip (.*);
    if (SCRUBS) begin : board
        flash_model flash (.cs_n(flash_cs_n), .sck(flash_sck), .mosi(flash_mosi), .miso(flash_miso), .erased(1'b0));
    end

    // The features are at `first`, and the results at `results`.
    task automatic run_vector(int number, int first, int results);
        bit right = 1;
        while (!ready) @(negedge clk);
        for (int i = 0; i < FEATURES; i++) begin
            {feature_write, feature_at, feature} = {1'b1, FEATURE_BITS'(i), 32'(vectors[first+i])};
            @(negedge clk) feature_write = 0;
            while (!ready) @(negedge clk);
        end
        for (int n = 0; n < NODES; n++) muted[n] = vectors[first+FEATURES+n] != 0;
        start = 1;
        while (!done) begin
            @(negedge clk) start = 0;
            if (score_valid) right &= 64'($signed(score)) == vectors[results+1+int'(score_class)];
        end
        if (answered && DECIDES) right &= 64'(decision) == vectors[results+1+CLASSES];
        right &= 64'(degraded) == vectors[results-1] && !refused && !failed;
        if (!right || 64'(answered) != vectors[results]) $fatal(1, "vector %0d differs in the netlist", number);
        passed++;
    endtask

    initial begin
        automatic int at = 0;
        $readmemh("vectors.hex", vectors);
        repeat (2) @(negedge clk);
        reset = 0;
        for (int number = 0; number < VECTORS; number++) begin
            automatic int following = at + 1 + int'(vectors[at]);
            if (number == VECTORS / 8) may_scrub = 1;
            if (vectors[at+1] == 0) run_vector(number, at + 2, following - CLASSES - 2);
            at = following;
        end
        if (scrub_failed) $fatal(1, "the scrubber reports a failure");
        $display("%0d vectors pass in the netlist.", passed);
        $finish;
    end
endmodule
