//! The robot's memory probe and console, for the aspects.

pub fn free_memory() -> usize {
    crate::world::now().free_bytes
}

pub fn print(lines: &[u8]) {
    for line in String::from_utf8_lossy(lines).lines() {
        if let ["@aspect", event @ ("violated" | "returned"), aspect, _check, reaction, place, values] =
            line.splitn(7, ' ').collect::<Vec<_>>()[..]
        {
            println!("  {event} {aspect}: {values} ({reaction}, {place})");
        }
    }
}
