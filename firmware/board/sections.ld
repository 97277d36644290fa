INCLUDE board/memory.ld
ENTRY(reset_handler)

SECTIONS {
    .text : {
        KEEP(*(.vectors))
        *(.text .text.*)
    } > FLASH

    .rodata : ALIGN(4) {
        *(.rodata .rodata.*)
        . = ALIGN(4);
    } > FLASH

    /* At the bottom of RAM, an overflow faults instead of corrupting the detector. */
    .stack (NOLOAD) : {
        stack_bottom = .;
        . += 1K;
        stack_top = .;
    } > RAM

    .bss (NOLOAD) : ALIGN(8) {
        bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM

    .data : ALIGN(4) {
        data_start = .;
        *(.data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    /* The model file and pins.h ride in the ELF, and are not flashed. */
    .canwarden.model 0 (INFO) : { KEEP(*(.canwarden.model)) }
    .canwarden.pins 0 (INFO) : { KEEP(*(.canwarden.pins)) }

    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame*) }
}
