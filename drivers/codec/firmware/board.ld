/* Arm's MPS2 with the image AN385, which QEMU emulates. The sizes are those of a small chip. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 32K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 8K
}

meter_uart = 0x40004000;
console_uart = 0x40005000;
free_timer = 0x40000000;
system_tick = 0xE000E010;
enabled_interrupts = 0xE000E100;

ENTRY(on_reset)
SECTIONS {
  .text : {
    LONG(ORIGIN(ram) + LENGTH(ram))
    KEEP(*(.vectors))
    *(.text* .rodata*)
    . = ALIGN(4);
  } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : { data_begin = .; *(.data*) data_end = .; } > ram AT > flash
  data_in_flash = LOADADDR(.data);
  .bss : { *(.bss*) bss_end = .; } > ram
  .init_array : { *(.init_array*) } > flash
  ASSERT(SIZEOF(.init_array) == 0, "nothing runs constructors here, so make global objects constinit")
}
