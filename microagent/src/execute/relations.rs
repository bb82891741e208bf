//! Units of metamorphic tests: the engine plans and judges, and the agent is its way to the outside.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use relaylab_metamorphic as engine;
use relaylab_metamorphic::{Body, Definition, HttpRequest, HttpResponse, Plan, Program, Settings, Verdict};
use relaylab_protocol::{Bytes, Outcome, Relations, Status};

use super::servers::CommandServers;
use super::{UnitRun, chooser};
use crate::calls::trust::Trust;
use crate::control::Control;
use crate::platform::{self, Exit, Leader, Stream, Supervision, UNIT_VARIABLE};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// An upload gets a second more for each so many bytes.
const SLOWEST_UPLOAD: u64 = 50_000;
const LARGEST_ANSWER_BYTES: usize = 32 << 20;

/// Answers whether none of the unit's tests was chosen.
pub(super) fn run(run: &UnitRun<'_>, relations: &Relations) -> bool {
    let trouble = run.workspace.command_servers().and_then(|servers| {
        let own = test(run, relations, servers.as_ref());
        let theirs = servers.and_then(|servers| servers.settle(run.workspace, run.recorder));
        own.map(|()| theirs)
    });
    if let Some(outcome) = trouble.unwrap_or_else(|message| Some(Outcome::of_unit(Status::Error, message))) {
        if run.workspace.around.control.is_cancelled() {
            run.recorder.result(Outcome::of_unit(Status::NotRun, "cancelled"));
        } else {
            run.recorder.result(Outcome { log: run.recorder.take_log(), ..outcome });
        }
    }
    run.recorder.results() == 0
}

fn test(run: &UnitRun<'_>, relations: &Relations, servers: Option<&CommandServers>) -> Result<(), String> {
    let UnitRun { workspace, unit, task, recorder } = run;
    let (root, deadline) = (&workspace.root, Instant::now() + unit.timeout.as_duration());
    let program = Program::load(&root.join(&relations.file), Some(root));
    let program =
        program.map_err(|problems| problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))?;

    let addresses = servers.into_iter().flat_map(|servers| &servers.servers.servers);
    let addresses: Settings =
        addresses.map(|(name, address)| (Relations::server_key(name), address.url.clone())).collect();
    let values = workspace.properties.clone().into_iter().chain(addresses.clone()).collect();
    let settings = relations.settings.iter().map(|(name, written)| Ok((name.clone(), engine::fill(written, &values)?)));
    let settings = settings.collect::<Result<Settings, String>>()?;
    let url = settings.get("url").cloned().unwrap_or_default();
    let is_near = addresses.values().any(|own| url.starts_with(own))
        || ["//127.", "//localhost", "//[::1]"].iter().any(|host| url.contains(host));
    let processor =
        Definition::load(&relations.processor, root).map_err(|problem| problem.to_string())?.with(settings)?;

    let command = processor.command().map(|argv| {
        let mut command = workspace.command(argv);
        command.envs(servers.into_iter().flat_map(|servers| servers.variables.clone())).env(UNIT_VARIABLE, &unit.name);
        command
    });
    let trust = Trust::new(servers.and_then(|servers| servers.servers.authority.clone()));
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).user_agent("relaylab");
    let client = if is_near { client.no_proxy() } else { client }.tls_backend_preconfigured((*trust.config()).clone());
    let host = Outside {
        client: client.build().map_err(|error| with_causes(&error))?,
        runtime: workspace.around.runtime.clone(),
        control: workspace.around.control.clone(),
        leader: command.as_ref().map_or(Leader::none(), |_| workspace.leader()),
        command,
        deadline,
    };

    let mut plan = Plan::new(&program, &processor)?;
    plan.retain(chooser(unit, task));
    let names = plan.names();
    let planned = names.len() as u64;
    recorder.plan(names);
    let recording = plan.run(&host, &mut |verdict| recorder.result(outcome(verdict)));
    if recording.lines().nth(1).is_some() {
        recorder
            .attach("recording.csv", recording.as_bytes())
            .map_err(|error| format!("cannot keep the recording: {error}"))?;
    }
    match planned.saturating_sub(recorder.results()) {
        0 => Ok(()),
        left => Err(format!("timed out after {}, with {left} tests left", unit.timeout)),
    }
}

fn outcome(Verdict { name, status, message, details, duration }: Verdict) -> Outcome {
    let (status, message) = match status {
        engine::Status::Passed => (Status::Passed, None),
        engine::Status::Skipped => (Status::Skipped, Some(message)),
        engine::Status::Error => (Status::Error, Some(message)),
        engine::Status::Failed => (Status::Failed, Some(format!("{message}\n{details}"))),
    };
    let log = Bytes(if status == Status::Failed { Vec::new() } else { details.into() });
    Outcome { message, log, duration_ms: Some(duration.as_secs_f64() * 1000.0), ..Outcome::new(Some(name), status) }
}

struct Outside<'a> {
    client: reqwest::Client,
    runtime: tokio::runtime::Handle,
    control: Control,
    /// What each run of a command processor is copied from.
    command: Option<Command>,
    leader: &'a Leader,
    deadline: Instant,
}

impl Outside<'_> {
    async fn exchange(&self, request: &HttpRequest) -> Result<HttpResponse, Box<dyn Error>> {
        let mut builder = self.client.request(request.method.parse()?, &request.url).timeout(REQUEST_TIMEOUT);
        builder = request.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        builder = match &request.body {
            Body::Empty => builder,
            Body::Json(json) => builder.body(json.clone()),
            Body::File(path) => {
                let file = tokio::fs::File::open(path).await?;
                let size = file.metadata().await?.len();
                builder
                    .header("content-length", size)
                    .timeout(REQUEST_TIMEOUT + Duration::from_secs(size / SLOWEST_UPLOAD))
                    .body(file)
            }
        };
        let (mut response, mut body) = (builder.send().await.map_err(reqwest::Error::without_url)?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_ANSWER_BYTES {
                return Err("the response is larger than the limit of 32 MiB".into());
            }
        }
        let headers =
            response.headers().iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        Ok(HttpResponse { status: response.status().as_u16(), headers: headers.collect(), body })
    }
}

impl engine::Host for Outside<'_> {
    fn send(&self, request: &HttpRequest) -> Result<HttpResponse, String> {
        self.runtime.block_on(async {
            let time_out = tokio::time::sleep_until(self.deadline.into());
            tokio::select! {
                answer = self.exchange(request) => answer.map_err(|error| with_causes(&*error)),
                () = self.control.on_cancel.cancelled(), if !request.must_finish => Err("cancelled".into()),
                () = time_out, if !request.must_finish => Err("the unit timed out".into()),
            }
        })
    }

    fn run_command(&self, input: &Path) -> Result<Vec<u8>, String> {
        let model = self.command.as_ref().ok_or("the processor is not a command")?;
        let mut command = Command::new(model.get_program());
        command.args(model.get_args()).arg(input).current_dir(model.get_current_dir().unwrap_or(Path::new(".")));
        for (name, value) in model.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let (deadline, cancelled, leader) = (self.deadline, &*self.control.cancelled, self.leader);
        let supervision = Supervision { deadline, cancelled, leader, separate_stderr: true, spare_children: false };
        let (mut printed, mut complaints) = (Vec::new(), Vec::new());
        let exit = platform::supervise(command, &supervision, &mut |stream, bytes| {
            let kept = if stream == Stream::Out { &mut printed } else { &mut complaints };
            if kept.len() <= LARGEST_ANSWER_BYTES {
                kept.extend_from_slice(bytes);
            }
        });
        match exit.map_err(|error| format!("cannot run {}: {error}", model.get_program().display()))? {
            Exit::Code(0) if printed.len() > LARGEST_ANSWER_BYTES => {
                Err("the command printed more than the limit of 32 MiB".into())
            }
            Exit::Code(0) => Ok(printed),
            exit => Err(format!("the command {exit}: {}", String::from_utf8_lossy(&complaints).trim())),
        }
    }

    fn is_stopped(&self) -> bool {
        self.control.is_cancelled() || Instant::now() >= self.deadline
    }
}

fn with_causes(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
