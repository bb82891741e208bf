//! The Android driver: `input` for keys, `uiautomator` for what shows, and `dumpsys` for whose window it is.

mod dump;
mod shell;

use std::collections::BTreeSet;

use crate::*;
use dump::{Hierarchy, Window};
pub use shell::AndroidShell;

const DUMP_FILE: &str = "/data/local/tmp/relaylab-dump.xml";
const DUMP_ATTEMPTS: u32 = 3;
const TV_CATEGORY: &str = "android.intent.category.LEANBACK_LAUNCHER";
const PHONE_CATEGORY: &str = "android.intent.category.LAUNCHER";

pub struct Android {
    shell: AndroidShell,
    /// `PACKAGE` or `PACKAGE/ACTIVITY`.
    app: String,
    /// Commands that undo what was simulated.
    undo: BTreeSet<&'static str>,
    /// The dump before the last input, and the latest.
    dumps: [String; 2],
}

fn key_code(key: Key) -> u32 {
    match key {
        Key::Up => 19,
        Key::Down => 20,
        Key::Left => 21,
        Key::Right => 22,
        Key::Ok => 23,
        Key::Back => 4,
        Key::Red => 183,
        Key::Green => 184,
        Key::Yellow => 185,
        Key::Blue => 186,
        Key::Play => 126,
        Key::Pause => 127,
        Key::PlayPause => 85,
        Key::Stop => 86,
        Key::Rewind => 89,
        Key::Forward => 90,
        Key::Menu => 82,
        Key::Info => 165,
        Key::Star => 17,
        Key::Hash => 18,
        digit => 7 + digit.digit().unwrap_or_default(),
    }
}

fn quoted(word: &str) -> Result<String, DriverError> {
    shlex::try_quote(word).map(Into::into).map_err(|error| DriverError::Lab(error.to_string()))
}

impl Android {
    pub fn new(shell: AndroidShell, app: &str) -> Self {
        Self { shell, app: app.into(), undo: BTreeSet::new(), dumps: Default::default() }
    }

    fn package(&self) -> &str {
        self.app.split('/').next().unwrap_or_default()
    }

    fn input(&mut self, command: &str) -> Result<(), DriverError> {
        self.dumps[0] = self.dumps[1].clone();
        self.shell.text(command).map(drop)
    }

    fn activity(&self) -> Result<String, DriverError> {
        if self.app.contains('/') {
            return Ok(self.app.clone());
        }
        for category in [TV_CATEGORY, PHONE_CATEGORY] {
            let command = format!("cmd package resolve-activity --brief -c {category} {}", quoted(&self.app)?);
            if let Some(found) =
                self.shell.text(&command)?.lines().find(|line| line.starts_with(&format!("{}/", self.app)))
            {
                return Ok(found.trim().into());
            }
        }
        Err(DriverError::Lab(format!(
            "{} has no app {} to launch; install it, or name PACKAGE/ACTIVITY",
            self.shell, self.app
        )))
    }

    /// A dump that fails leaves the earlier file in place and may exit with 0, so that file goes first.
    fn dump(&self) -> Result<Result<String, String>, DriverError> {
        let command =
            format!("rm -f {DUMP_FILE}; uiautomator dump {DUMP_FILE} 2>&1; cat {DUMP_FILE} 2>/dev/null; true");
        let output = self.shell.text(&command)?;
        Ok(output.find("<hierarchy").map(|start| output[start..].into()).ok_or_else(|| output.trim().into()))
    }

    fn window(&self) -> Result<Option<Window>, DriverError> {
        match Window::focused(&self.shell.text("dumpsys window | grep mCurrentFocus; true")?) {
            Some(Window::Frozen(package)) if package == self.package() => {
                Err(DriverError::Halted(format!("Android says that {package} is not responding")))
            }
            Some(Window::Crashed(package)) if package == self.package() => {
                Err(DriverError::Crashed(format!("Android says that {package} has stopped")))
            }
            window => Ok(window),
        }
    }

    fn is_running(&self) -> Result<bool, DriverError> {
        Ok(!self.shell.text(&format!("pidof {}; true", quoted(self.package())?))?.trim().is_empty())
    }
}

impl Driver for Android {
    fn launch(&mut self) -> Result<(), DriverError> {
        let output = self.shell.text(&format!("am start -S -W -n {} 2>&1", quoted(&self.activity()?)?))?;
        // `am` exits with 0 whatever happened.
        match output.lines().rfind(|line| line.starts_with("Error")) {
            Some(error) => Err(DriverError::Lab(format!("cannot launch {} on {}: {error}", self.app, self.shell))),
            None => Ok(()),
        }
    }

    fn key(&mut self, key: Key) -> Result<(), DriverError> {
        self.input(&format!("input keyevent {}", key_code(key)))
    }

    fn text(&mut self, text: &str) -> Result<(), DriverError> {
        if !text.is_ascii() {
            return Err(DriverError::Unsupported("type other than ASCII, as Android's `input` cannot".into()));
        }
        // `input` reads %s as a space, and has no escape for it.
        let piece = |piece: &str| Ok(format!("input text {}", quoted(&piece.replace(' ', "%s"))?));
        self.input(&text.split_inclusive('%').map(piece).collect::<Result<Vec<_>, DriverError>>()?.join(" && "))
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<(), DriverError> {
        const CHARGE: &str = "dumpsys battery reset";
        const CONNECT: &str = "cmd connectivity airplane-mode disable";
        const WAKE: &str = "input keyevent 224";
        let (command, undo) = match event {
            PlatformEvent::BatteryLow => ("dumpsys battery unplug && dumpsys battery set level 5", Some(CHARGE)),
            PlatformEvent::BatteryOk => (CHARGE, None),
            PlatformEvent::NetworkLost if self.shell.uses_the_network() => {
                return Err(DriverError::Unsupported("cut the network that adb itself uses; connect by USB".into()));
            }
            PlatformEvent::NetworkLost => ("cmd connectivity airplane-mode enable", Some(CONNECT)),
            PlatformEvent::NetworkOk => (CONNECT, None),
            PlatformEvent::Suspend => ("input keyevent 223", Some(WAKE)),
            PlatformEvent::Resume => (WAKE, None),
            PlatformEvent::NetworkWeak => return Err(DriverError::cannot_cause(event)),
        };
        self.undo.remove(command);
        self.undo.extend(undo);
        self.input(command)?;
        // Airplane mode leaves a cable connected, as most TVs have one.
        if event == PlatformEvent::NetworkLost && self.shell.text("ip -o -4 address")?.contains(" eth") {
            return Err(DriverError::Unsupported("cut a wired network".into()));
        }
        Ok(())
    }

    /// `uiautomator` itself waits for the app to be idle.
    fn observe(&mut self, query: &Query) -> Result<Observation, DriverError> {
        let mut refusal = String::new();
        for _ in 0..DUMP_ATTEMPTS {
            let (dump, window) = (self.dump()?, self.window()?);
            let screen = window.as_ref().map_or(String::new(), |window| window.screen(self.package()));
            if !window.is_some_and(|window| window.is_of(self.package())) && !self.is_running()? {
                return Ok(Observation { is_gone: true, ..Observation::default() });
            }
            let dump = match dump {
                Ok(dump) => dump,
                // No window has the focus while the device sleeps.
                Err(_) if screen.is_empty() && query.probes.is_empty() => return Ok(Observation::default()),
                Err(said) => {
                    refusal = said;
                    continue;
                }
            };
            let hierarchy = Hierarchy::read(&dump).map_err(DriverError::Lab)?;
            let answers = query.probes.iter().map(|probe| hierarchy.answer(probe)).collect();
            let has_changed = Some(dump != self.dumps[0]);
            self.dumps[1] = dump;
            return Ok(Observation {
                screen,
                focus: hierarchy.focus(),
                answers,
                has_changed,
                ..Observation::default()
            });
        }
        let remedy = "it needs a screen that stops moving, so turn animations off";
        Err(DriverError::Lab(format!("uiautomator on {} gave no dump ({refusal}); {remedy}", self.shell)))
    }

    fn screenshot(&mut self) -> Result<Screenshot, DriverError> {
        Ok(Screenshot { extension: "png".into(), bytes: self.shell.bytes("screencap -p")? })
    }

    fn declared_views(&mut self) -> Result<Vec<Declared>, DriverError> {
        Ok(Hierarchy::read(&self.dumps[1]).map_err(DriverError::Lab)?.declared())
    }
}

impl Drop for Android {
    fn drop(&mut self) {
        self.undo.iter().for_each(|command| _ = self.shell.text(command));
    }
}
