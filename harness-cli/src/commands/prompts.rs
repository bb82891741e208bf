//! `harness prompts` and `harness answer`.

use std::path::PathBuf;

use relaylab_client::Client;
use relaylab_protocol::Judgement;

use crate::failure::Failure;
use crate::{asking, terminal};

#[derive(clap::Args)]
pub struct Prompts {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Prompts {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let prompts = client.prompts().await?;
        if self.json {
            terminal::print_json(&prompts);
            return Ok(());
        }
        for prompt in &prompts {
            terminal::print(&asking::describe(client, prompt).await);
        }
        terminal::say(match prompts.is_empty() {
            true => "No test is waiting for an answer.",
            false => "\nAnswer with: harness answer NUMBER passed|failed|skip",
        });
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Answer {
    /// The prompt's number
    prompt: u64,
    /// passed, failed or skip
    #[arg(value_parser = asking::judgement)]
    verdict: Judgement,
    /// What you saw
    #[arg(short = 'm', long, value_name = "TEXT")]
    comment: Option<String>,
    /// A JPEG, PNG or WebP file, kept as an artifact
    #[arg(long, value_name = "FILE")]
    photo: Option<PathBuf>,
}

impl Answer {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        asking::answer(client, self.prompt, self.verdict, self.comment, self.photo.as_deref()).await?;
        terminal::say(&format!("Prompt {} is marked {}.", self.prompt, self.verdict));
        Ok(())
    }
}
