MEMORY { FLASH : ORIGIN = 0, LENGTH = 256K  RAM : ORIGIN = 0x20000000, LENGTH = 64K }
SECTIONS {
  .text : { LONG(ORIGIN(RAM) + LENGTH(RAM)); KEEP(*(.reset)); *(.text .text.*); *(.rodata .rodata.*); } > FLASH
  .data : { *(.data .data.*); } > RAM
  .bss (NOLOAD) : { *(.bss .bss.*); } > RAM
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*); }
}
ASSERT(SIZEOF(.data) == 0, "nothing copies .data at reset")
