// Runs node.v under Verilator, with standard input and output as its byte stream, until the input ends.
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include "Vnode.h"

static void tick(Vnode &node) {
    node.clk = 0;
    node.eval();
    node.clk = 1;
    node.eval();
}

int main() {
    VerilatedContext context;
    context.threads(1);
    context.randReset(2);  // registers start at random, so nothing can lean on a value that reset does not give
    context.randSeed(1);
    Vnode node{&context};
    node.rx_valid = 0;
    node.tx_ready = 1;
    node.reset = 1;
    tick(node);
    node.reset = 0;

    static char replies[1 << 12];
    std::setvbuf(stdout, replies, _IOFBF, sizeof replies);
    uint8_t requests[1 << 12];
    for (ssize_t count; (count = read(STDIN_FILENO, requests, sizeof requests)) > 0; std::fflush(stdout)) {
        for (ssize_t at = 0; at < count; at++) {
            node.rx_valid = 1;
            node.rx_data = requests[at];
            tick(node);
            node.rx_valid = 0;
            for (; !node.rx_ready; tick(node)) {
                if (node.tx_valid) putchar_unlocked(node.tx_data);
            }
        }
    }
}
