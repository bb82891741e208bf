//! `harness record`: keys pressed in the terminal go to the app, and into a scenario with a checkpoint after each.

use std::io::Write;
use std::path::{Path, PathBuf};

use console::Term;
use relaylab_browser::AppOptions;
use relaylab_explorer::expectation;
use relaylab_scenario::{Input, Key, Observation, Query, Writer};

use crate::app::{AppArguments, until_interrupted};
use crate::failure::Failure;
use crate::terminal::{self, FAINT, one_line};

const HELP: &str = "Arrows and Enter go to the app, and Backspace is Back. Other characters are typed.
Tab, then a key's name and Enter, presses any other key, such as red or play. Ctrl-C ends the recording.";

#[derive(clap::Args)]
pub struct Record {
    /// The scenario to write
    #[arg(short, long, value_name = "FILE", default_value = "recorded.xml")]
    output: PathBuf,
    /// Show no window, even on a desktop
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    app: AppArguments,
}

enum Pressed {
    Key(Key),
    Character(String),
}

/// A typed word is one step, which the next key ends.
#[derive(Default)]
struct Recording {
    steps: Writer,
    typed: String,
}

impl Recording {
    fn with_typing(&self) -> Writer {
        let mut steps = self.steps.clone();
        if !self.typed.is_empty() {
            steps.text(&self.typed);
        }
        steps
    }

    fn checkpoint(&mut self, seen: &Observation) {
        let attributes =
            expectation(seen).into_iter().filter(|(name, _)| *name != "label" && !seen.is_gone).collect::<Vec<_>>();
        self.steps.check(&Vec::from_iter(attributes.iter().map(|(name, value)| (*name, value.as_str()))));
    }
}

impl Record {
    pub async fn run(self) -> Result<(), Failure> {
        if self.output.exists() {
            return Err(Failure::Usage(format!(
                "{} is there already; name another with --output",
                self.output.display()
            )));
        }
        if !Term::stderr().is_term() {
            return Err(Failure::usage("recording needs a terminal to read keys from"));
        }
        until_interrupted(move |is_interrupted| self.record(is_interrupted)).await
    }

    fn record(&self, is_interrupted: &dyn Fn() -> bool) -> Result<(), Failure> {
        let header = self.app.header(self.output.parent().unwrap_or(Path::new(".")))?;
        let has_desktop = cfg!(target_os = "macos")
            || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
        let (mut driver, mut recording) =
            (self.app.open(AppOptions::default(), has_desktop && !self.headless)?, Recording::default());
        let mut seen = driver.launch().and_then(|()| driver.observe(&Query::default())).map_err(Failure::lab)?;
        // A focus with an unusual mark is not seen before it has moved.
        if seen.focus.is_some() {
            recording.checkpoint(&seen);
        }
        terminal::note(&format!("{HELP}\n{FAINT}start{FAINT:#}  {}", one_line(&seen.to_string())));
        self.save(&header, &recording)?;
        while let Some(pressed) = await_input(is_interrupted)?.filter(|_| !seen.is_gone) {
            let (input, name) = match &pressed {
                Pressed::Key(key) => (Input::Key(*key), key.to_string()),
                Pressed::Character(text) => (Input::Text(text), format!("{text:?}")),
            };
            seen = driver.act(input, &Query::default()).map_err(Failure::lab)?;
            match &pressed {
                Pressed::Key(key) => {
                    recording = Recording { steps: recording.with_typing(), typed: String::new() };
                    recording.steps.key(*key);
                    recording.checkpoint(&seen);
                }
                Pressed::Character(text) => recording.typed += text,
            }
            self.save(&header, &recording)?;
            terminal::note(&format!("{FAINT}{name:5}{FAINT:#}  {}", one_line(&seen.to_string())));
        }
        terminal::say(&format!("Wrote {0}. Play it with: harness run {0}", self.output.display()));
        Ok(())
    }

    /// After every key, so that nothing is lost however the recording ends.
    fn save(&self, header: &[(String, String)], recording: &Recording) -> Result<(), Failure> {
        let header = Vec::from_iter(header.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let text = recording.with_typing().document(&header, &self.app.sensing());
        let partial = self.output.with_added_extension("partial");
        let write = || {
            std::fs::File::create(&partial)?
                .write_all(text.as_bytes())
                .and_then(|()| std::fs::rename(&partial, &self.output))
        };
        write().map_err(Failure::file("write", &self.output))
    }
}

/// Reading a key cannot be interrupted, so it has a thread that can be left behind.
fn await_input(is_interrupted: &dyn Fn() -> bool) -> Result<Option<Pressed>, Failure> {
    #[cfg(unix)]
    let usual_mode = rustix::termios::tcgetattr(std::io::stderr()).map_err(Failure::lab)?;
    let (sender, input) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(read_input()).is_ok());
    while !is_interrupted() {
        if let Ok(pressed) = input.recv_timeout(std::time::Duration::from_millis(50)) {
            return pressed;
        }
    }
    #[cfg(unix)]
    let _it_may_have_hung_up =
        rustix::termios::tcsetattr(std::io::stderr(), rustix::termios::OptionalActions::Now, &usual_mode);
    Ok(None)
}

/// `None` ends the recording.
fn read_input() -> Result<Option<Pressed>, Failure> {
    use console::Key::*;
    let terminal = Term::stderr();
    loop {
        return Ok(Some(Pressed::Key(match terminal.read_key_raw().unwrap_or(CtrlC) {
            ArrowUp => Key::Up,
            ArrowDown => Key::Down,
            ArrowLeft => Key::Left,
            ArrowRight => Key::Right,
            Enter => Key::Ok,
            Backspace | Escape => Key::Back,
            CtrlC | Char('\u{4}') => return Ok(None),
            Char(character) if !character.is_control() => return Ok(Some(Pressed::Character(character.into()))),
            Tab => match terminal.write_str("key: ").and_then(|()| terminal.read_line()).map_err(Failure::lab)?.parse()
            {
                Ok(key) => key,
                Err(unknown) => {
                    terminal::note(&unknown);
                    continue;
                }
            },
            _ => continue,
        })));
    }
}
