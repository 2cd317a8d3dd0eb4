/* Arm's MPS2 board with the AN385 image, as QEMU models it: a CMSDK UART on a 25 MHz clock. */
#include "board.h"

#define CLOCK_HZ 25000000u
#define BAUD 115200u

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000u)
#define UART_STATE REGISTER(0x40004004u)
#define UART_CONTROL REGISTER(0x40004008u)
#define UART_CLEAR_INTERRUPT REGISTER(0x4000400Cu)
#define UART_DIVIDER REGISTER(0x40004010u)
#define NVIC_ENABLE REGISTER(0xE000E100u)
#define NVIC_CLEAR_PENDING REGISTER(0xE000E280u)

enum { TX_FULL = 1, RX_FULL = 2 };                              /* UART_STATE */
enum { TX_ENABLE = 1, RX_ENABLE = 2, RX_INTERRUPT_ENABLE = 8 }; /* UART_CONTROL */
enum { RX_INTERRUPT = 2 };                                      /* UART_CLEAR_INTERRUPT */
enum { UART_RX_LINE = 1 };                                      /* NVIC */

void uart_init(void) {
    __asm__ volatile("cpsid i"); /* a masked interrupt still ends WFI, and needs no handler */
    UART_DIVIDER = CLOCK_HZ / BAUD;
    UART_CONTROL = TX_ENABLE | RX_ENABLE | RX_INTERRUPT_ENABLE;
    NVIC_ENABLE = UART_RX_LINE;
    (void)UART_DATA; /* makes QEMU look for bytes that came before the UART was on */
}

uint8_t uart_read(void) {
    while (!(UART_STATE & RX_FULL)) {
        __asm__ volatile("wfi");
        UART_CLEAR_INTERRUPT = RX_INTERRUPT;
        NVIC_CLEAR_PENDING = UART_RX_LINE;
    }
    return (uint8_t)UART_DATA;
}

void uart_write(uint8_t byte) {
    while (UART_STATE & TX_FULL) {
    }
    UART_DATA = byte;
}

/* QEMU has no cycle counter. On silicon, enable DWT_CYCCNT in uart_init and return it here. */
const bool board_counts_cycles = false;

uint32_t board_cycles(void) { return 0; }
