//! The simulated surroundings and hardware.

use std::cell::Cell;
use std::thread;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub struct Scene {
    pub decibels: u32,
    pub bearing: u32,
    /// How long the wheels take to turn on this ground.
    pub turn_ms: u64,
    pub free_bytes: usize,
}

const fn scene(decibels: u32, bearing: u32, turn_ms: u64, free_bytes: usize) -> Scene {
    Scene { decibels, bearing, turn_ms, free_bytes }
}

/// The paper tries one aspect at a time. Here a refused sound never gets to the camera, so the paper's last two
/// amounts of memory come with sounds that are in range, and the last turn is on mud.
pub const SCENES: [Scene; 7] = [
    scene(88, 30, 610, 32440),
    scene(97, 120, 600, 31244),
    scene(115, 200, 600, 28046),
    scene(43, 270, 590, 28046),
    scene(139, 330, 610, 28046),
    scene(97, 60, 590, 14586),
    scene(88, 150, 1300, 34228),
];

thread_local!(static NOW: Cell<Scene> = Cell::default());

/// Plays a scene, and the silence after it.
pub fn play(scene: Scene, act: impl FnOnce()) {
    NOW.set(scene);
    act();
    thread::sleep(Duration::from_millis(60));
}

pub fn now() -> Scene {
    NOW.get()
}
