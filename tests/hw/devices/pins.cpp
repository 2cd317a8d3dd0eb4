// Runs top.v with standard input and output wired to its pins, through a UART that is 2% slower than the design's.
#include <poll.h>
#include <unistd.h>

#include <cstdint>

#include "Vtop.h"

static const double CLOCKS_PER_BIT = 16 * 1.02;
static const long QUIET_CLOCKS = 20000;  // longer than any walk of the conformance suite

int main() {
    VerilatedContext context;
    context.threads(1);
    Vtop top{&context};
    pollfd input{STDIN_FILENO, POLLIN, 0};
    long sending_since = -1, hearing_since = -1, last_active = 0;
    unsigned sent = 0, heard = 0, bits_heard = 0;
    top.rx = 1;
    for (long now = 0;; now++) {
        bool awake = now > 300, quiet = now - last_active > QUIET_CLOCKS;
        if (sending_since >= 0 && now - sending_since >= 10 * CLOCKS_PER_BIT) sending_since = -1;
        if (awake && sending_since < 0 && (now % 64 == 0 || now - last_active == 1) && poll(&input, 1, -quiet)) {
            uint8_t byte;
            if (read(STDIN_FILENO, &byte, 1) != 1) return 0;
            sent = 1 << 9 | byte << 1;
            sending_since = now;
        }
        if (sending_since >= 0) top.rx = sent >> int((now - sending_since) / CLOCKS_PER_BIT) & 1;
        for (int level : {0, 1}) {
            top.clk = level;
            top.eval();
        }
        if (hearing_since < 0 && !top.tx) hearing_since = now, heard = bits_heard = 0;
        if (hearing_since >= 0 && now - hearing_since >= (bits_heard + 0.5) * CLOCKS_PER_BIT) {
            heard |= top.tx << bits_heard++;
            if (bits_heard == 10) {
                uint8_t byte = heard >> 1;
                if ((heard & 0x201) != 0x200 || write(STDOUT_FILENO, &byte, 1) != 1) return 1;  // start and stop bits
                hearing_since = -1;
            }
        }
        if (sending_since >= 0 || hearing_since >= 0) last_active = now;
    }
}
