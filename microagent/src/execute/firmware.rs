//! Firmware units: flash the image, drain the port, reset the board, and read its results until they are whole.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use relaylab_protocol::{Firmware, Millis, Outcome, Status};

use super::UnitRun;
use super::command::{Blame, Program};
use crate::elf;
use crate::platform::{Exit, Stream};
use crate::spool::Spool;
use crate::stand_in::{Port, PortError, Reach, Serial, StandIn};

/// What a board may print while its reset command is still running.
const MOST_EARLY_BYTES: usize = 16 << 20;
/// Flash and reset, a power cycle and both again, and the recovery from a hang.
const MOST_COMMANDS: u64 = 7;

struct Board<'a> {
    run: &'a UnitRun<'a>,
    device: &'a StandIn,
    serial: &'a Serial,
    cancelled: &'a AtomicBool,
}

/// Why a unit could not be judged.
enum Trouble {
    /// No power cycle would help.
    Image(String),
    Tool(String),
    Port(PortError),
}

/// Answers whether the firmware says that it has no tests to run.
pub(super) fn run(run: &UnitRun<'_>, firmware: &Firmware, spool: &Spool) -> bool {
    let around = &run.workspace.around;
    let Some(device @ StandIn { reach: Reach::Serial(serial), .. }) = around.stand_in.as_deref() else {
        run.recorder.result(Outcome::of_unit(Status::Error, "only a microcontroller's stand-in executes firmware"));
        return false;
    };
    spool.allow_longer(Millis(device.timeout.0 * MOST_COMMANDS));
    let board = Board { run, device, serial, cancelled: &around.control.cancelled };
    let began = Instant::now();
    let outcome = board.test(firmware).unwrap_or_else(|trouble| {
        Some(match trouble {
            _ if around.control.is_cancelled() => Outcome::of_unit(Status::NotRun, "cancelled"),
            Trouble::Port(_) => {
                Outcome { device_fault: true, ..Outcome::of_unit(Status::Error, board.describe(&trouble)) }
            }
            trouble => Outcome::of_unit(Status::Error, board.describe(&trouble)),
        })
    });
    run.conclude(outcome, began)
}

impl Board<'_> {
    fn test(&self, firmware: &Firmware) -> Result<Option<Outcome>, Trouble> {
        let image = self.stage(&firmware.image).map_err(Trouble::Image)?.display().to_string();
        self.note(&format!("flashing {}", firmware.image));
        let (port, early) = match self.start(&image) {
            Err(trouble @ (Trouble::Tool(_) | Trouble::Port(PortError::Missing | PortError::Unplugged)))
                if self.power_cycle(&trouble)? =>
            {
                self.start(&image)?
            }
            started => started?,
        };
        let deadline = Instant::now() + self.run.unit.timeout.as_duration();
        let program = Program { run: self.run, argv: &[], variables: &[], servers: None, deadline };
        let mut lost = None;
        let end = program.read_from(firmware.format, Blame::Named, &mut |_| {}, |on_output| {
            self.listen(port, early, deadline, on_output).map_err(|error| self.describe(lost.insert(error)))
        });
        let end = end.map_err(|message| lost.unwrap_or(Trouble::Image(message)))?;
        if end.exit == Exit::TimedOut {
            self.recover();
        }
        Ok(program.judge(&end))
    }

    /// Copies the image under a plain name, since tools such as OpenOCD read their arguments as code.
    fn stage(&self, name: &str) -> Result<PathBuf, String> {
        let image = self.run.workspace.root.join(name);
        if let Some(why) = self.device.arch().and_then(|arch| elf::mismatch(&image, &self.device.name, &arch)) {
            return Err(format!("cannot flash {name}: {why}"));
        }
        let extension = image.extension().and_then(|extension| extension.to_str());
        let extension = extension.filter(|extension| extension.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let staged = self.run.workspace.lab_folder()?.join("firmware").with_extension(extension.unwrap_or_default());
        crate::folders::remove(&staged)
            .and_then(|()| std::fs::copy(&image, &staged))
            .map_err(|error| format!("cannot copy {name} for flashing: {error}"))?;
        Ok(staged)
    }

    /// Answers with the port, and what has come through it since the reset began.
    fn start(&self, image: &str) -> Result<(Port, Vec<u8>), Trouble> {
        // A board that somebody is using is left alone. One with no port may be waiting in its bootloader.
        let before = self.serial.open().map(drop);
        if let Err(error @ (PortError::Busy | PortError::Denied)) = before {
            return Err(Trouble::Port(error));
        }
        let path = self.serial.port.display().to_string();
        let flashed = self.device.run(&self.serial.flash, &[("image", image), ("port", &path)], self.cancelled);
        flashed.map_err(|failure| match before {
            Err(error) => (self.note(&failure), Trouble::Port(error)).1,
            Ok(()) => Trouble::Tool(failure),
        })?;
        let port = self.serial.open_patiently(self.cancelled).map_err(Trouble::Port)?;
        port.drain().and_then(|()| port.set_locked(false)).map_err(Trouble::Port)?;
        let (device, serial, cancelled) = (self.device, self.serial, self.cancelled);
        let mut early = Vec::new();
        let (reset, is_gone) = std::thread::scope(|scope| {
            let reset = scope.spawn(|| device.run(&serial.reset, &[("port", &path)], cancelled));
            let mut is_gone = false;
            while !reset.is_finished() && !is_gone && early.len() < MOST_EARLY_BYTES {
                is_gone = port.read(&mut early).is_err();
            }
            (reset.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), is_gone)
        });
        reset.map_err(Trouble::Tool)?;
        if is_gone {
            drop(port);
            return Ok((self.serial.open_patiently(cancelled).map_err(Trouble::Port)?, Vec::new()));
        }
        port.set_locked(true).map_err(Trouble::Port)?;
        Ok((port, early))
    }

    /// `on_output` answers whether the results are whole.
    fn listen(
        &self,
        mut port: Port,
        mut bytes: Vec<u8>,
        deadline: Instant,
        on_output: &mut dyn FnMut(Stream, &[u8]) -> bool,
    ) -> Result<Exit, Trouble> {
        let (mut masked, settle) = (self.run.workspace.mask.stream(), self.serial.settle.as_duration());
        let (mut whole_since, mut has_spoken, mut has_reopened) = (None, false, false);
        loop {
            has_spoken |= !bytes.is_empty();
            let is_whole = on_output(Stream::Out, &masked.push(&std::mem::take(&mut bytes)));
            whole_since = is_whole.then(|| whole_since.unwrap_or_else(Instant::now));
            if self.cancelled.load(Ordering::Relaxed) {
                return Ok(Exit::Cancelled);
            }
            match whole_since {
                Some(since) if since.elapsed() >= settle => return Ok(Exit::Code(0)),
                None if Instant::now() >= deadline => break,
                _ => {}
            }
            match port.read(&mut bytes) {
                // The reset has only now taken the board off the bus.
                Err(error) if !has_spoken && !std::mem::replace(&mut has_reopened, true) => {
                    drop(port);
                    port = self.serial.open_patiently(self.cancelled).map_err(|_| Trouble::Port(error))?;
                }
                read => read.map_err(Trouble::Port)?,
            }
        }
        on_output(Stream::Out, &masked.finish());
        if !has_spoken {
            self.note("nothing came through the port; if the firmware does print, check `port`, `baud` and the wiring");
        }
        Ok(Exit::TimedOut)
    }

    /// A board that hangs may not let itself be flashed.
    fn recover(&self) {
        self.note("resetting the board, which hangs");
        let path = self.serial.port.display().to_string();
        if let Err(failure) = self.device.run(&self.serial.reset, &[("port", &path)], self.cancelled) {
            let trouble = Trouble::Tool(failure);
            match self.power_cycle(&trouble) {
                Ok(true) => {}
                Ok(false) => self.note(&self.describe(&trouble)),
                Err(trouble) => self.note(&self.describe(&trouble)),
            }
        }
    }

    /// Answers whether the board has a way to do that.
    fn power_cycle(&self, cause: &Trouble) -> Result<bool, Trouble> {
        let tool = self.device.power_cycle.as_ref().filter(|_| !self.cancelled.load(Ordering::Relaxed));
        let Some(tool) = tool else { return Ok(false) };
        let cause = self.describe(cause);
        self.note(&format!("cycling the power, because {cause}"));
        self.device.run(tool, &[], self.cancelled).map_err(|then| Trouble::Tool(format!("{cause}\nThen {then}")))?;
        let _the_next_step_says_if_it_is_missing = self.serial.open_patiently(self.cancelled);
        Ok(true)
    }

    fn describe(&self, trouble: &Trouble) -> String {
        match trouble {
            Trouble::Image(message) | Trouble::Tool(message) => message.clone(),
            Trouble::Port(error) => format!("the port {} of {} {error}", self.serial.port.display(), self.device.name),
        }
    }

    fn note(&self, text: &str) {
        self.run.recorder.remark(text);
    }
}
