//! The Cortex-M3 of QEMU's `lm3s6965evb`, with a simulated clock and heap.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const UART: *mut u32 = 0x4000_c000 as _;
const RESET_CONTROL: *mut u32 = 0xe000_ed0c_usize as _;

static MICROS: AtomicU32 = AtomicU32::new(0);
static FREE: AtomicU32 = AtomicU32::new(0);

#[used]
#[unsafe(link_section = ".reset")]
static RESET: extern "C" fn() -> ! = reset;

/// The emulator starts with zeroed memory, and the link script allows no `.data`.
extern "C" fn reset() -> ! {
    crate::main();
    unsafe { RESET_CONTROL.write_volatile(0x05fa_0004) };
    loop {}
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

pub fn write(bytes: &[u8]) {
    bytes.iter().for_each(|byte| unsafe { UART.write_volatile((*byte).into()) });
}

pub fn spend(micros: u32) {
    MICROS.fetch_add(micros, Relaxed);
}

pub fn set_free_memory(bytes: u32) {
    FREE.store(bytes, Relaxed);
}

#[cfg(feature = "aspects")]
pub fn micros() -> u64 {
    MICROS.load(Relaxed).into()
}

#[cfg(feature = "aspects")]
pub fn free_memory() -> usize {
    FREE.load(Relaxed) as usize
}
