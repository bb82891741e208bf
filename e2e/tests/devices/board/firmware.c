/* Firmware for QEMU's mps2-an385 (Cortex-M3) that prints results as Unity does. FAIL and HANG choose how it ends. */
#define UART ((volatile unsigned *)0x40004000)
/* RAM keeps its contents over a reset. board.py knows these two words. */
#define BOOTS (*(volatile unsigned *)0x20000000)
#define IS_WEDGED (*(volatile unsigned *)0x20000004)

static void print(const char *text) {
    for (; *text; text++) {
        while (UART[1] & 1) {}
        UART[0] = *text;
    }
}

void start(void) {
    volatile unsigned six = 6;
    UART[4] = 16;
    UART[2] = 1;
    IS_WEDGED = 0;
    /* Flashing starts it too. What it prints then must not count. */
    if (++BOOTS == 1) print("firmware.c:1:test_stale:FAIL\r\n\r\n1 Tests 1 Failures 0 Ignored\r\n");
    while (BOOTS != 2) __asm__("wfi");
    print(six * 7 == 42 ? "firmware.c:10:test_multiplies:PASS\r\n" : "firmware.c:10:test_multiplies:FAIL\r\n");
#if defined HANG
    IS_WEDGED = 1;
#elif defined FAIL
    print("firmware.c:20:test_sensor:FAIL: Expected 3 Was 4\r\n\r\n2 Tests 1 Failures 0 Ignored\r\nFAIL\r\n");
#else
    print("firmware.c:20:test_sensor:IGNORE\r\n\r\n2 Tests 0 Failures 1 Ignored\r\nOK\r\n");
#endif
    for (;;) __asm__("wfi");
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20010000, start};
