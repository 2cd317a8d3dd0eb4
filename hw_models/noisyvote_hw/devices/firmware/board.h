/* All that the node needs from a board. A port rewrites board.c, and the memory map at the top of node.ld. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void uart_init(void);          /* 8 data bits, no parity, 1 stop bit; called once */
uint8_t uart_read(void);       /* waits for a byte */
void uart_write(uint8_t byte); /* waits for room */

/* A free-running count of clock cycles, which may wrap. Without one, set the flag to false and return 0. */
extern const bool board_counts_cycles;
uint32_t board_cycles(void);
