//! Sends requests within the rate limit and the quota, and reads what a definition wants of each response.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::api::{Api, Paging, Step};
use crate::problem::excerpt;
use crate::processor::once::Once;
use crate::processor::template::{self, at};
use crate::processor::{HttpRequest, HttpResponse, Session, Trouble};
use crate::value::require_exact;

const MOST_TRIES: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// How long a stop may go unnoticed.
const TICK: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(in crate::processor) struct Wire {
    traffic: Mutex<Traffic>,
    /// By round and request.
    pub(super) readings: Once<(usize, HttpRequest), Result<Arc<Reading>, Trouble>>,
}

#[derive(Default)]
struct Traffic {
    sent: usize,
    in_flight: usize,
    /// A request holds its share of the rate from its start until a period after its end, as only then is it
    /// certain to have left the server's window.
    ended: VecDeque<Instant>,
    paused_until: Option<Instant>,
    exhausted: Option<String>,
}

#[derive(Default)]
pub(super) struct Reading {
    pub kept: serde_json::Map<String, Json>,
    pub ids: Vec<Json>,
    pub next: Option<Json>,
    pub total: Option<u64>,
}

impl Session<'_> {
    /// `is_owed` is for the undoing of a write, which no quota of ours may stop.
    pub(super) fn send(
        &self,
        api: &Api,
        step: &Step,
        request: &HttpRequest,
        is_owed: bool,
    ) -> Result<HttpResponse, Trouble> {
        let mut tries = 0;
        loop {
            self.await_turn(request.must_finish, is_owed)?;
            let (sent, mut traffic) = (self.host.send(request), self.wire.traffic.lock());
            traffic.in_flight -= 1;
            traffic.ended.extend(self.processor.options.rate.map(|_| Instant::now()));
            let mut response = sent.map_err(|why| format!("{request}: {why}"))?;
            if !(200..300).contains(&response.status) {
                response.body = self.processor.without_keys(&response.body).into();
            }
            tries += 1;
            let is_fine = (200..300).contains(&response.status) || step.tolerate.contains(&response.status);
            let body = if is_fine { "".into() } else { String::from_utf8_lossy(&response.body) };
            let asked_wait = wait_in(&response, "retry-after");
            let is_busy = response.status == 429
                || (response.status == 503 && asked_wait.is_some())
                || has_any(&body, &api.busy_errors);
            let is_spent = response.headers.get("x-ratelimit-remaining").is_some_and(|left| left.trim() == "0");
            // A reset that seems to have come already would have all tries made at once.
            let reset = wait_in(&response, "x-ratelimit-reset").filter(|wait| (is_busy || is_spent) && !wait.is_zero());
            let wait = asked_wait.filter(|_| is_busy).or(reset).or(is_busy.then(|| Duration::from_secs(1 << tries)));
            let refusal = || {
                format!(
                    "the API answered {} to {request}: {}",
                    response.status,
                    excerpt(&body.split_whitespace().collect::<Vec<_>>().join(" "))
                )
            };
            if has_any(&body, &api.quota_errors) {
                return Err(traffic
                    .exhausted
                    .insert(format!("the API's quota is used up: {}", refusal()))
                    .clone()
                    .into());
            }
            match wait {
                Some(long) if long > LONGEST_WAIT => {
                    let why = traffic
                        .exhausted
                        .insert(format!("the API asks for a wait of {} s, and the limit is 300 s", long.as_secs()));
                    return if is_fine { Ok(response) } else { Err(why.clone().into()) };
                }
                Some(wait) => traffic.paused_until = traffic.paused_until.max(Some(Instant::now() + wait)),
                None => {}
            }
            if is_fine {
                return Ok(response);
            }
            if !is_busy || tries == MOST_TRIES {
                return Err(refusal().into());
            }
        }
    }

    fn await_turn(&self, must_finish: bool, is_owed: bool) -> Result<(), Trouble> {
        let options = &self.processor.options;
        loop {
            let (mut traffic, now) = (self.wire.traffic.lock(), Instant::now());
            let spent = options
                .quota
                .filter(|quota| traffic.sent >= *quota)
                .map(|quota| format!("the setting `quota` allows no more than {quota} requests"));
            if let Some(why) = traffic.exhausted.clone().or(spent).filter(|_| !is_owed) {
                return Err(format!("not requested, because {why}").into());
            }
            if self.host.is_stopped() && !must_finish {
                return Err(Trouble::Stopped);
            }
            let (most, period) = options.rate.unwrap_or((usize::MAX, Duration::ZERO));
            while traffic.ended.pop_front_if(|ended| now - *ended >= period).is_some() {}
            if traffic.in_flight + traffic.ended.len() < most && traffic.paused_until.is_none_or(|until| now >= until) {
                traffic.in_flight += 1;
                traffic.sent += 1;
                return Ok(());
            }
            let frees = traffic.ended.front().map_or(TICK, |oldest| period.saturating_sub(now - *oldest));
            drop(traffic);
            std::thread::sleep(frees.min(TICK));
        }
    }
}

/// White space does not count, as an API may lay its JSON out in any way.
fn has_any(body: &str, signs: &[String]) -> bool {
    let dense = |text: &str| text.split_whitespace().collect::<String>();
    let body = dense(body);
    signs.iter().any(|sign| body.contains(&dense(sign)))
}

/// APIs give seconds, a Unix time, an HTTP date or an ISO 8601 one. A time is on their clock, which ours may not match.
fn wait_in(response: &HttpResponse, header: &str) -> Option<Duration> {
    const YEAR_2001: Duration = Duration::from_secs(1_000_000_000);
    let text = response.headers.get(header)?.trim();
    let until = match text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(seconds) if seconds < YEAR_2001 => return Some(seconds),
        Some(seconds) => Timestamp::UNIX_EPOCH.checked_add(seconds).ok()?,
        None => time(text)?,
    };
    let now = response.headers.get("date").and_then(|date| time(date)).unwrap_or_else(Timestamp::now);
    Some(until.duration_since(now).try_into().unwrap_or_default())
}

fn time(text: &str) -> Option<Timestamp> {
    text.parse().or_else(|_| DateTimeParser::new().parse_timestamp(text)).ok()
}

impl Reading {
    pub fn of(response: &HttpResponse, step: &Step, paging: Option<&Paging>) -> Result<Self, String> {
        if !(200..300).contains(&response.status) && paging.is_none() {
            return Ok(Self::default());
        }
        let json: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        let lacks =
            |path: &str| format!("the response has no `{path}`: {}", excerpt(&String::from_utf8_lossy(&response.body)));
        let mut reading = Self::default();
        for (name, path) in &step.keep {
            let header = path
                .strip_prefix("header:")
                .map(|header| response.headers.get(&header.to_lowercase()).map(|text| text.as_str().into()));
            reading.kept.extend(header.unwrap_or_else(|| at(&json, path).cloned()).map(|value| (name.clone(), value)));
        }
        reading.kept.values().try_for_each(require_exact)?;
        let Some(Paging { items, id, next, total, .. }) = paging else { return Ok(reading) };
        let found = at(&json, items).and_then(Json::as_array).ok_or_else(|| lacks(items))?;
        reading.ids =
            found.iter().map(|item| at(item, id).cloned().ok_or_else(|| lacks(id))).collect::<Result<_, _>>()?;
        reading.next = next
            .as_ref()
            .and_then(|next| at(&json, next))
            .filter(|next| !matches!(&*template::plain(next), "" | "false"))
            .cloned();
        reading.ids.iter().chain(&reading.next).try_for_each(require_exact)?;
        reading.total = total
            .as_ref()
            .map(|total| {
                let count = at(&json, total).and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()));
                count.ok_or_else(|| lacks(total))
            })
            .transpose()?;
        Ok(reading)
    }
}
