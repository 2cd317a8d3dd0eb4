// Runs the design from its images on the simulator's vectors, and then tries its scrubber. Any difference is fatal.
`include "vectors.vh"

`define GROUP chip.copy[0].control.nodes

module bench #(
    `include "parameters.vh"
    parameter [127:0] PERIOD = 128'(`PASS_CLOCKS) + 100  // the scrub period is cut short, to be seen here
);
    logic clk = 0, reset = 0, feature_write = 0, start = 0, may_scrub = 0, erased = 0;
    logic [FEATURE_BITS-1:0] feature_at;
    logic [31:0] feature;
    logic [NODES-1:0] muted;
    wire ready, refused, overflowed, scrubbing, scrub_failed, flash_cs_n, flash_sck, flash_mosi, flash_miso;
    longint now = 0, deadline = `TIME_OUT;

    // Combiner 0 is the design's. Two more stand apart, as on chips of their own: 1 is given words, and 2 samples.
    wire [2:0] score_valid, done, answered, degraded, failed;
    wire [2:1] apart_ready;
    wire [CLASS_BITS-1:0] score_class[3], decision[3];
    wire [SCORE_BITS-1:0] score[3];
    logic [2:1] given = 0;
    logic apart_start = 0;
    logic [NODE_BITS-1:0] given_node;
    logic [CLASS_BITS-1:0] given_class;
    logic [63:0] given_word[1:2];

    always #1 clk = !clk;
    always @(posedge clk) begin
        now <= now + 1;
        if (now > deadline) $fatal(1, "the design hangs");
        if (failed != 0) $fatal(1, "the copies of the logic disagree");
        if (now < 40 && {ready, apart_ready} != 0) $fatal(1, "it is ready before an iCE40's block RAM would be");
    end

    ensemble #(.COPIES(COPIES), .PERIOD(PERIOD)) chip (
        .score_valid(score_valid[0]), .score_class(score_class[0]), .score(score[0]), .done(done[0]),
        .answered(answered[0]), .decision(decision[0]), .degraded(degraded[0]), .failed(failed[0]), .*
    );
    for (genvar c = 1; c <= 2; c++) begin : apart
        combiner #(.COPIES(COPIES), .TAKES_SAMPLES(c == 2)) combine (
            .clk, .reset, .ready(apart_ready[c]), .word_valid(given[c]), .word_node(given_node),
            .word_class(given_class), .word(given_word[c][(c == 2 ? SAMPLE_BITS : WORD_BITS)-1:0]),
            .start(apart_start), .score_valid(score_valid[c]), .score_class(score_class[c]), .score(score[c]),
            .done(done[c]), .answered(answered[c]), .decision(decision[c]), .degraded(degraded[c]), .failed(failed[c])
        );
    end
    if (SCRUBS) begin : board
        flash_model flash (.cs_n(flash_cs_n), .sck(flash_sck), .mosi(flash_mosi), .miso(flash_miso), .erased);
    end

    // Upsets reach the memories from here, and `differs` says whether each holds its image at the word `upset_at`.
    int upset_node = -1, upset_at = 0;
    logic [63:0] upset_mask;
    wire [NODES-1:0] differs;

    for (genvar n = 0; n < NODES; n++) begin : memories
        localparam WIDTH = NODE_STORED_BITS[32*n+:32], WORDS = NODE_WORDS[32*n+:32];
        logic [WIDTH-1:0] image[WORDS];
        wire [WIDTH-1:0] held = chip.memories.node[n].images.words[upset_at];

        initial #1 for (int at = 0; at < WORDS; at++) image[at] = chip.memories.node[n].images.words[at];
        always @(posedge clk) if (upset_node == n)
            chip.memories.node[n].images.words[upset_at] <= held ^ WIDTH'(upset_mask);
        assign differs[n] = upset_at < WORDS && held != image[upset_at];
    end

    // The codes of this row, and what the nodes sent.
    logic [CODE_BITS-1:0] codes[INPUTS];
    logic [WORD_BITS-1:0] words[NODES][CLASSES];
    int sent[NODES];

    always @(posedge clk) if (`GROUP.code_write) codes[int'(`GROUP.code_at)] = `GROUP.code;
    always @(posedge clk) if (`GROUP.word_valid) begin
        words[int'(`GROUP.word_node)][int'(`GROUP.word_class)] = `GROUP.word;
        sent[int'(`GROUP.word_node)]++;
    end

    logic [63:0] vectors[`NUMBERS];
    int at, number;
    longint clocks, most_clocks = 0;  // of the last inference, and of the longest on intact memory

    function automatic logic [63:0] next();
        at++;
        return vectors[at-1];
    endfunction

    task automatic tick(int count = 1);
        repeat (count) @(negedge clk);
    endtask

    task automatic compare(string what, int which, logic [63:0] found, logic [63:0] expected);
        if (found !== expected)
            $fatal(1, "vector %0d: %s %0d is %0h, and not %0h", number, what, which, found, expected);
    endtask

    task automatic upset(int node, int word, logic [63:0] mask);
        {upset_node, upset_at, upset_mask} = {node, word, mask};
        tick();
        upset_node = -1;
    endtask

    // Applies, or undoes, the `count` flips that are listed from `first` on.
    task automatic flip(int first, int count);
        for (int i = first; i < first + 3 * count; i += 3) upset(int'(vectors[i]), int'(vectors[i+1]), vectors[i+2]);
    endtask

    logic [SCORE_BITS-1:0] scores[3][CLASSES];
    logic [CLASS_BITS-1:0] decisions[3];
    logic [2:0] answers, lacking;
    logic was_refused, has_overflowed;

    always @(posedge clk) for (int c = 0; c < 3; c++) begin
        if (score_valid[c]) scores[c][int'(score_class[c])] = score[c];
        if (done[c]) {answers[c], lacking[c], decisions[c]} = {answered[c], degraded[c], decision[c]};
        if (done[0]) {was_refused, has_overflowed} = {refused, overflowed};
    end

    // Runs the combiners that stand apart on the words at `at`, and checks the results of those from `first` on.
    task automatic check_combiners(int first);
        logic [63:0] expected, answer;
        deadline = now + 2 * `TIME_OUT;
        while (apart_ready != 2'b11) tick();
        for (int n = 0; n < NODES; n++) begin
            automatic logic [2:1] arrives = 2'(next());
            for (int k = 0; k < CLASSES; k++) begin
                given = k == number % CLASSES ? arrives : 2'b11;  // a lost node lacks just one of its words
                {given_node, given_class} = {NODE_BITS'(n), CLASS_BITS'(k)};
                given_word[1] = next();
                given_word[2] = next();
                tick();
            end
        end
        {given, apart_start} = 3'b001;
        tick();
        apart_start = 0;
        while (apart_ready != 2'b11) tick();
        expected = next();
        for (int c = first; c < 3; c++) compare("`degraded` of combiner", c, 64'(lacking[c]), expected);
        answer = next();
        for (int c = first; c < 3; c++) compare("`answered` of combiner", c, 64'(answers[c]), answer);
        for (int k = 0; k < CLASSES; k++) begin
            expected = next();
            for (int c = first; c < 3 && answer != 0; c++)
                compare("a score of combiner", c, 64'($signed(scores[c][k])), expected);
        end
        expected = next();
        for (int c = first; c < 3 && answer != 0 && DECIDES; c++)
            compare("the decision of combiner", c, 64'(decisions[c]), expected);
    endtask

    // Writes the features at `at`, and waits until the design is ready for the next row.
    task automatic infer(bit has_losses);
        longint started;
        deadline = now + 2 * `TIME_OUT;
        while (!ready) tick();
        started = now;
        for (int i = 0; i < FEATURES; i++) begin
            {feature_write, feature_at} = {1'b1, FEATURE_BITS'(i)};
            feature = 32'(next());
            tick();
            feature_write = 0;
            while (!ready) tick();
        end
        for (int n = 0; n < NODES; n++) begin
            muted[n] = 0;
            if (has_losses) muted[n] = next() != 0;
            sent[n] = 0;
        end
        start = 1;
        tick();
        start = 0;
        while (!ready) tick();
        clocks = now - started;
    endtask

    // Runs the vector at `at`. One that damages the memory is passed over while the scrubber may undo the damage.
    task automatic run_vector();
        int length = int'(next()), flips = int'(next()), first = at;
        logic [63:0] allowed, overflows;
        if (flips != 0 && may_scrub) begin
            at += length - 1;
            return;
        end
        deadline = now + `TIME_OUT;
        flip(first, flips);
        at += 3 * flips;
        infer(1);
        allowed = next();
        if (64'(clocks) > allowed) $fatal(1, "vector %0d took %0d clocks, and may take %0d", number, clocks, allowed);
        if (flips == 0 && clocks > most_clocks) most_clocks = clocks;
        compare("`refused` of chip", 0, 64'(was_refused), 0);
        overflows = next();
        if (!lacking[0]) compare("`overflowed` of chip", 0, 64'(has_overflowed), overflows);
        for (int i = 0; i < INPUTS; i++) begin
            automatic logic [63:0] expected = next();
            compare("the code of input", i, 64'(codes[i]), expected);
        end
        for (int n = 0; n < NODES; n++) begin
            automatic logic [63:0] detected = next();
            compare("the detected error of node", n, 64'(sent[n] != CLASSES), detected);
            for (int k = 0; k < CLASSES; k++) begin
                automatic logic [63:0] expected = next();
                if (detected == 0) compare("a word of node", n, 64'(words[n][k]), expected);
            end
        end
        check_combiners(0);
        flip(first, flips);
    endtask

    task automatic run_vectors();
        at = 0;
        for (number = 0; number < `VECTORS; number++) run_vector();
    endtask

    task automatic restart();
        reset = 1;
        tick(2);
        reset = 0;
        deadline = now + 2 * longint'(PERIOD) + `TIME_OUT;
        tick();
    endtask

    task automatic expect_images(string when);
        for (upset_at = 0; upset_at < 1 << MOST_ADDRESS_BITS; upset_at++) begin
            deadline++;
            tick();
            if (differs != 0) $fatal(1, "word %0d of the nodes %b is wrong %s", upset_at, differs, when);
        end
    endtask

    task automatic check_scrubber();
        longint started;
        deadline = now + `PASS_CLOCKS + `TIME_OUT;
        for (int n = 0; n < NODES; n++) for (int i = 0; i < NODE_WORDS[32*n+:32]; i++) upset(n, i, '1);
        may_scrub = 1;
        restart();
        started = now;
        while (scrubbing) tick();
        if (now - started + 1 != `PASS_CLOCKS) $fatal(1, "a scrub took %0d clocks", now - started + 1);
        while (!scrubbing) tick();
        if (now - started != longint'(PERIOD)) $fatal(1, "scrubs came %0d clocks apart", now - started);
        may_scrub = 0;
        restart();
        expect_images("after a scrub");
        may_scrub = 1;
        run_vectors();
        if (scrub_failed) $fatal(1, "the scrubber reports a failure");
        erased = 1;
        restart();
        while (scrubbing) tick();
        if (!scrub_failed) $fatal(1, "the scrubber did not notice an erased flash");
        expect_images("after a scrub from an erased flash");
        $display("The scrubber restored every word in %0d clocks, and changed no result.", `PASS_CLOCKS);
    endtask

    initial begin
        $readmemh("vectors.hex", vectors);
        tick();
        run_vectors();  // with no reset, as it needs none after configuration
        for (; number < `VECTORS + `GARBLED; number++) check_combiners(1);
        for (; number < `VECTORS + `GARBLED + `REFUSED; number++) begin
            infer(0);
            compare("`refused` and `answered` of chip", 0, 64'({was_refused, answers[0]}), 2);
        end
        $display("%0d vectors pass in the RTL. On intact memory an inference took up to %0d clocks.", number, most_clocks);
        if (SCRUBS) check_scrubber();
        $finish;
    end
endmodule
