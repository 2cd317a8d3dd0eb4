/* The board's memory map. The RAM that variables and the stack leave over holds the nodes' images. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 4M
}

STACK_BYTES = 1K;

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) . = ALIGN(4); } > FLASH
    .data : { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    .bss : { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(8); bss_end = .; } > RAM

    data_source = LOADADDR(.data);
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    memory = bss_end;
    memory_end = stack_top - STACK_BYTES;
    ASSERT(memory < memory_end, "no RAM is left for images: lower MAX_NODES or REQUEST_BYTES")
}
