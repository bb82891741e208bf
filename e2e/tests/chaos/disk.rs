//! A small ext4 file system in a file, which can fill up and lose its power.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use relaylab_e2e::{Output, until};

const BYTES: u64 = 32 << 20;
/// The file that takes every free block.
const FILLER: &str = "filler";

pub struct Disk {
    folder: PathBuf,
    image: PathBuf,
}

impl Disk {
    pub fn at(folder: &Path) -> Self {
        let disk = Self { folder: folder.into(), image: folder.with_extension("ext4") };
        fs::create_dir_all(folder).unwrap();
        File::create(&disk.image).unwrap().set_len(BYTES).unwrap();
        Output::of(Command::new("mkfs.ext4").args(["-q", "-m", "0", "-b", "4096"]).arg(&disk.image)).exits(0);
        disk.mount();
        disk
    }

    fn mount(&self) {
        Output::of(Command::new("mount").args(["-o", "loop"]).args([&self.image, &self.folder])).exits(0);
    }

    /// Filling or stopping the folder without its own file system would hit the machine's.
    fn assert_is_mounted(&self) {
        let device = |path: &Path| fs::metadata(path).unwrap().dev();
        assert_ne!(device(&self.folder), device(&self.image), "{} is not mounted", self.folder.display());
    }

    pub fn fill(&self) {
        self.assert_is_mounted();
        let mut filler = File::options().create(true).append(true).open(self.folder.join(FILLER)).unwrap();
        for block in [1 << 20, 4096] {
            while filler.write_all(&vec![0; block]).is_ok() {}
        }
    }

    pub fn free(&self) {
        fs::remove_file(self.folder.join(FILLER)).unwrap();
    }

    /// Nothing more reaches the image, and so what was not synced is lost.
    pub fn cut_power(&self) {
        self.assert_is_mounted();
        Output::of(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(&self.folder)).exits(0);
    }

    /// Waits until nothing uses the file system, and mounts what is left of it.
    pub fn restore_power(&self) {
        let unmounted = || Output::of(Command::new("umount").arg(&self.folder)).code == Some(0);
        until("the disk to be let go", || unmounted().then_some(()));
        self.mount();
        let _only_if_the_cut_undid_its_removal = fs::remove_file(self.folder.join(FILLER));
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        Output::of(Command::new("umount").arg("--lazy").arg(&self.folder));
    }
}

#[test]
#[ignore = "needs root, loop devices and xfs_io"]
fn a_power_cut_loses_what_was_not_synced_and_a_full_disk_takes_nothing() {
    let lab = relaylab_e2e::Lab::default();
    let disk = Disk::at(&lab.path("disk"));
    File::open(lab.write("disk/synced", "kept")).unwrap().sync_all().unwrap();
    lab.write("disk/unsynced", "lost");
    disk.cut_power();
    disk.restore_power();
    assert_eq!([lab.read("disk/synced"), lab.read("disk/unsynced")], ["kept", ""]);
    disk.fill();
    assert!(fs::write(lab.path("disk/more"), [1; 8192]).is_err());
    disk.free();
}
