//! Interactive tests in the terminal.

use std::collections::VecDeque;
use std::fmt::Write;
use std::io::{IsTerminal, Read};
use std::path::Path;

use relaylab_client::Client;
use relaylab_protocol::{Bytes, Entry, Judgement, NewAnswer, Prompt};
use relaylab_report::printable;
use tokio::sync::mpsc;

use crate::failure::Failure;
use crate::terminal::{self, FAINT, STRONG, one_line};

pub async fn describe(client: &Client, prompt: &Prompt) -> String {
    let Prompt { id, device, test, .. } = prompt;
    let mut text = format!("\n{STRONG}Prompt {id}{STRONG:#}: {} on {device}\n", one_line(test));
    let instructions = match prompt.has_instructions {
        true => Some(
            client.instructions(*id).await.map_or_else(|error| error.to_string(), |instructions| instructions.text),
        ),
        false => None,
    };
    for part in instructions.iter().chain(&prompt.text) {
        printable(part).lines().for_each(|line| _ = writeln!(text, "  {FAINT}|{FAINT:#} {line}"));
    }
    if let Some(link) = prompt.link.as_ref().filter(|_| std::io::stdout().is_terminal()) {
        _ = writeln!(text, "{}", terminal::qr_code(link));
    }
    text
}

/// Takes a word, or its first letter.
pub fn judgement(word: &str) -> Result<Judgement, &'static str> {
    match word.to_lowercase().as_str() {
        "p" | "pass" | "passed" => Ok(Judgement::Passed),
        "f" | "fail" | "failed" => Ok(Judgement::Failed),
        "s" | "skip" | "skipped" => Ok(Judgement::Skipped),
        _ => Err("answer passed, failed or skip"),
    }
}

pub async fn answer(
    client: &Client,
    id: u64,
    verdict: Judgement,
    comment: Option<String>,
    photo: Option<&Path>,
) -> Result<(), Failure> {
    let read = |path| {
        // One byte past the limit is enough for the relay to refuse it.
        let (most, mut bytes) = (relaylab_protocol::limits::PHOTO_BYTES as u64 + 1, Vec::new());
        std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)).map(|_| Bytes(bytes))
    };
    let photo = photo.map(|path| read(path).map_err(Failure::file("read", path))).transpose()?;
    Ok(client.answer(id, &NewAnswer { key: uuid::Uuid::new_v4(), verdict, comment, photo }).await?)
}

/// The open prompts of a run that is being followed. On a terminal, a typed line answers the one that was shown last.
#[derive(Default)]
pub struct Asker {
    open: VecDeque<Prompt>,
    shown: Option<u64>,
    typed: Option<mpsc::Receiver<String>>,
}

impl Asker {
    pub fn entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Prompt(prompt) => self.open.push_back(prompt.clone()),
            Entry::PromptClosed { prompt } => self.open.retain(|open| open.id != *prompt),
            _ => {}
        }
    }

    pub fn is_asking(&self) -> bool {
        !self.open.is_empty()
    }

    /// Shows the next prompt on a terminal, and elsewhere all that are new. `dashboard` is where else to answer.
    pub async fn show(&mut self, client: &Client, dashboard: &str) {
        let is_interactive = std::io::stdin().is_terminal();
        let due = self.open.iter().take(if is_interactive { 1 } else { usize::MAX });
        for prompt in due.filter(|prompt| Some(prompt.id) > self.shown).collect::<Vec<_>>() {
            self.shown = Some(prompt.id);
            let how = match is_interactive {
                true if prompt.only_skip => "The device's report decides. Type s to skip".into(),
                false if prompt.only_skip => {
                    format!("The device's report decides. To skip: harness answer {} skip", prompt.id)
                }
                true => "Type p (passed), f (failed) or s (skip), then any comment".into(),
                false => format!("Answer with: harness answer {} passed|failed|skip", prompt.id),
            };
            terminal::say(&format!(
                "{}  {how}\n  {FAINT}or, with pictures and a photo, at {dashboard}{FAINT:#}",
                describe(client, prompt).await
            ));
            if is_interactive {
                // What was typed before the question was shown cannot be its answer.
                let typed = self.typed.get_or_insert_with(read_lines);
                while typed.try_recv().is_ok() {}
            }
        }
    }

    /// Waits for a line to be typed.
    pub async fn typed(&mut self) -> String {
        if let Some(typed) = self.typed.as_mut().filter(|_| !self.open.is_empty())
            && let Some(line) = typed.recv().await
        {
            return line;
        }
        std::future::pending().await
    }

    pub async fn submit(&mut self, client: &Client, line: &str) {
        let (word, comment) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let (Some(id), verdict) = (self.shown, judgement(word).map_err(Failure::usage)) else { return };
        match async { answer(client, id, verdict?, Some(comment.into()), None).await }.await {
            Ok(()) => self.open.retain(|open| open.id != id),
            Err(failure) => _ = failure.report(),
        }
    }
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(64);
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
    });
    receiver
}
