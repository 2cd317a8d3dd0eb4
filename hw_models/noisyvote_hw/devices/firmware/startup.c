/* The Cortex-M vector table, and what must happen before main. The addresses come from node.ld. */
#include <stdint.h>

extern uint32_t data_source[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

void reset(void) {
    for (uint32_t *from = data_source, *to = data_start; to < data_end;) *to++ = *from++;
    for (uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
    main();
}

/* After a fault the node falls silent, and the host's time-out reports it. */
static void halt(void) {
    for (;;) __asm__ volatile("wfi");
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, halt, halt};
