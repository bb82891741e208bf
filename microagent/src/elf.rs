//! Tells which architecture a program was built for, since the errors from running a wrong one mislead.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// As the `arch` fact spells it; `None` if the file is not ELF.
pub(crate) fn arch_of(path: &Path) -> Option<&'static str> {
    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    let [0x7f, b'E', b'L', b'F', class, order, .., first, second] = header else { return None };
    let machine = if order == 2 { u16::from_be_bytes([first, second]) } else { u16::from_le_bytes([first, second]) };
    Some(match (machine, class == 2) {
        (3, _) => "x86",
        (8, false) => "mips",
        (8, true) => "mips64",
        (20, _) => "powerpc",
        (21, _) => "powerpc64",
        (40, _) => "arm",
        (62, _) => "x86_64",
        (83, _) => "avr",
        (94, _) => "xtensa",
        (183, _) => "aarch64",
        (243, false) => "riscv32",
        (243, true) => "riscv64",
        _ => UNKNOWN,
    })
}

const UNKNOWN: &str = "another architecture";
const KNOWN: [&str; 12] = [
    "x86",
    "mips",
    "mips64",
    "powerpc",
    "powerpc64",
    "arm",
    "x86_64",
    "avr",
    "xtensa",
    "aarch64",
    "riscv32",
    "riscv64",
];

/// Why the file cannot run on `device`, if its architecture rules that out.
pub(crate) fn mismatch(path: &Path, device: &str, arch: &str) -> Option<String> {
    let built_for = arch_of(path)?;
    let may_run = built_for == arch || matches!((built_for, arch), ("arm", "aarch64") | ("x86", "x86_64"));
    (!may_run && KNOWN.contains(&arch))
        .then(|| format!("it is built for {built_for}, and {device} is {arch}; build it for {arch}"))
}

#[test]
fn damaged_headers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\x7fELF\x01\x02\x01\0\0\0\0\0\0\0\0\0\0\x02\0\x08").unwrap();
    relaylab_damage::fuzz_file(file.path(), || {
        mismatch(file.path(), "pi", "arm").is_some_and(|why| why.contains("mips"))
    });
}
