use std::time::Instant;

use relaylab_scenario::*;

use super::load;

/// Right counts up. A dialog takes every key until OK closes it.
#[derive(Default)]
struct Counter {
    count: u32,
    has_dialog: bool,
    dialog_at: Option<u32>,
    events: Vec<String>,
}

impl Driver for Counter {
    fn launch(&mut self) -> Result<(), DriverError> {
        Ok(())
    }

    fn key(&mut self, key: Key) -> Result<(), DriverError> {
        match key {
            Key::Ok => self.has_dialog = false,
            Key::Right if !self.has_dialog => self.count += 1,
            Key::Play => self.events.push("playing".into()),
            Key::Stop => return Err(DriverError::Halted("it loops".into())),
            _ => {}
        }
        self.has_dialog |= self.dialog_at.take_if(|at| *at == self.count).is_some();
        Ok(())
    }

    fn observe(&mut self, _: &Query) -> Result<Observation, DriverError> {
        let (screen, focus) = if self.has_dialog { ("dialog", "ok".into()) } else { ("home", self.count.to_string()) };
        let events = std::mem::take(&mut self.events);
        Ok(Observation { screen: screen.into(), focus: Some(View::new(focus)), events, ..Observation::default() })
    }
}

fn run_until(steps: &str, dialog_at: Option<u32>, deadline: Option<Instant>) -> Conclusion {
    let scenario = load(&[("a.xml", &format!("<scenario timeout='0ms'>\n{steps}</scenario>"))]).unwrap();
    let run = Run { log: &mut |_| {}, deadline, is_cancelled: &|| false };
    Engine::run(&scenario, &mut Counter { dialog_at, ..Counter::default() }, run)
}

#[track_caller]
fn ends(steps: &str, dialog_at: Option<u32>, ending: Ending, message: &str) {
    let conclusion = run_until(steps, dialog_at, None);
    assert_eq!(conclusion.ending, ending, "{conclusion:?}");
    assert!(conclusion.message.as_deref().unwrap_or_default().contains(message), "{conclusion:?}");
}

const DISMISS: &str = "<on screen='dialog'><key name='ok'/></on>";

#[test]
fn a_handler_interrupts_at_any_step_and_the_flow_resumes() {
    let flow = "<key name='right' times='3'/><check focus='3'/><repeat times='2'><key name='right'/></repeat><check focus='5'/>";
    for at in 1..=5 {
        ends(&format!("{DISMISS}{flow}"), Some(at), Ending::Passed, "");
        ends(flow, Some(at), Ending::Failed, r#"saw screen "dialog", focus ok"#);
    }
}

#[test]
fn a_dialog_does_not_satisfy_a_negative_check() {
    ends(&format!("{DISMISS}<key name='right'/><check not-focus='1'/>"), Some(1), Ending::Failed, "focus 1");
    ends(&format!("{DISMISS}<key name='right'/><check screen='dialog'/>"), Some(1), Ending::Passed, "");
}

#[test]
fn a_handler_that_never_ends_its_trigger_is_an_error() {
    let never = "a.xml:2: the handler triggers itself for ever";
    ends("<on screen='dialog'><key name='up'/></on>\n<key name='right' times='2'/>", Some(1), Ending::Error, never);
    ends("<on event='playing'><key name='play'/></on>\n<key name='play'/>", None, Ending::Error, never);
}

#[test]
fn an_event_counts_once_and_only_for_the_input_before() {
    const WAIT: &str = "<wait><event id='playing'/></wait>";
    ends(&format!("<key name='play'/>{WAIT}"), None, Ending::Passed, "");
    ends(&format!("<key name='play'/>{WAIT}{WAIT}"), None, Ending::Failed, "expected the event");
    ends(&format!("<key name='play'/><key name='up'/>{WAIT}"), None, Ending::Failed, "expected the event");
}

#[test]
fn what_a_driver_cannot_do_is_an_error_and_a_halt_is_a_failure() {
    for step in ["<simulate event='suspend'/>", "<text>a</text>", "<check hidden='x'/>", "<check healthy='true'/>"] {
        ends(step, None, Ending::Error, "a.xml:2: this driver cannot");
    }
    ends("<key name='stop'/>", None, Ending::Failed, "the app has halted");
}

#[test]
fn a_profile_has_a_sample_for_each_time_and_fails_past_its_limit() {
    let conclusion = run_until("<repeat times='3'><profile name='p'><key name='up'/></profile></repeat>", None, None);
    assert_eq!(conclusion.profiles["p"].len(), 3);
    ends(
        "<profile name='p' max='0ms'><key name='up' times='99'/></profile>",
        None,
        Ending::Failed,
        "expected p to take",
    );
}

#[test]
fn a_deadline_ends_an_endless_scenario() {
    let conclusion = run_until("<key name='up' times='18446744073709551615'/>", None, Some(Instant::now()));
    assert!(conclusion.ending == Ending::Failed && conclusion.message.unwrap().contains("timed out"));
}
