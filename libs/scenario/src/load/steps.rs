//! The elements of a scenario.

use super::attributes::Attributes;
use super::{Loader, Trouble, expand};
use crate::xml::{Cursor, Flaw, Tag};
use crate::{Condition, Expectation, Instruction, Key, PlatformEvent, Probe, Step, Trigger};

const STEPS: &str = "key, text, check, wait, repeat, include, on, simulate, profile, speed, launch, log";
const DEEPEST_NESTING: usize = 16;

type Make = fn(String) -> Expectation;

const CHECKS: [(&str, Make); 7] = [
    ("screen", Expectation::Screen),
    ("focus", |selector| Expectation::Answer(Probe::Focus(selector), true)),
    ("not-focus", |selector| Expectation::Answer(Probe::Focus(selector), false)),
    ("label", Expectation::Label),
    ("text", |text| Expectation::Answer(Probe::Text(text), true)),
    ("visible", |selector| Expectation::Answer(Probe::Visible(selector), true)),
    ("hidden", |selector| Expectation::Answer(Probe::Visible(selector), false)),
];

impl Loader<'_> {
    /// At least one.
    pub(super) fn steps(&mut self, cursor: &mut Cursor<'_>, parent: &Tag) -> Result<Vec<Step>, Trouble> {
        let mut steps = Vec::new();
        while let Some(mut tag) = cursor.child(Some(parent))? {
            if tag.depth > DEEPEST_NESTING {
                return Err(tag.flaw(format!("steps nest deeper than the limit of {DEEPEST_NESTING}")).into());
            }
            let instruction = self.instruction(cursor, &mut tag)?;
            steps.push(Step { file: self.current(), line: tag.line, span: tag.start..cursor.position(), instruction });
        }
        if steps.is_empty() { Err(parent.flaw(format!("<{}> has no steps", parent.name)).into()) } else { Ok(steps) }
    }

    fn instruction(&mut self, cursor: &mut Cursor<'_>, tag: &mut Tag) -> Result<Instruction, Trouble> {
        let name = tag.name.clone();
        let mut attributes = Attributes::new(tag, self.properties);
        let (instruction, needed): (_, &[&str]) = match &*name {
            "key" => {
                let key = attributes.word("name")?.unwrap_or(Key::Ok);
                (Instruction::Key { key, times: attributes.times()? }, &["name"])
            }
            "simulate" => {
                (Instruction::Simulate(attributes.word("event")?.unwrap_or(PlatformEvent::Resume)), &["event"])
            }
            "speed" => (Instruction::Speed(attributes.duration("delay")?.unwrap_or_default()), &["delay"]),
            "launch" => (attributes.finish().map(|()| Instruction::Launch)?, &[]),
            "check" => {
                let timeout = attributes.duration("timeout")?;
                (Instruction::Await { any: vec![check(&mut attributes)?], timeout }, &[])
            }
            "include" => {
                let file = attributes.text("file")?;
                attributes.finish_with(&["file"])?;
                (self.include_or_nothing(attributes.tag, file)?, &[])
            }
            "text" | "log" => {
                attributes.finish()?;
                return Ok(self.text(cursor, tag)?);
            }
            "wait" => {
                let timeout = attributes.duration("timeout")?;
                attributes.finish()?;
                return Ok(Instruction::Await { any: self.alternatives(cursor, tag)?, timeout });
            }
            "repeat" => {
                let times = attributes.times()?;
                attributes.finish_with(&["times"])?;
                return Ok(Instruction::Repeat { times, steps: self.steps(cursor, tag)? });
            }
            "profile" => {
                let (name, max) = (attributes.text("name")?.unwrap_or_default(), attributes.duration("max")?);
                attributes.finish_with(&["name"])?;
                return Ok(Instruction::Profile { name, max, steps: self.steps(cursor, tag)? });
            }
            "on" => return self.handler(cursor, attributes),
            _ => return Err(tag.flaw(format!("unknown element <{name}>; the steps are {STEPS}")).into()),
        };
        if !needed.is_empty() {
            attributes.finish_with(needed)?;
        }
        expect_empty(cursor, tag)?;
        Ok(instruction)
    }

    /// A file whose name only a run will tell is read then.
    fn include_or_nothing(&mut self, tag: &Tag, file: Option<String>) -> Result<Instruction, Trouble> {
        file.map_or(Ok(Instruction::Log(String::new())), |file| self.include(tag, &file).map(Instruction::Include))
    }

    fn text(&self, cursor: &mut Cursor<'_>, tag: &Tag) -> Result<Instruction, Flaw> {
        let written = cursor.text(tag)?;
        // Around line breaks, white space is an editor's indentation.
        let written = if written.contains('\n') { written.trim() } else { &written };
        let text = expand(written, self.properties).map_err(|message| tag.flaw(message))?.unwrap_or_default();
        match &*tag.name {
            "log" => Ok(Instruction::Log(text)),
            _ if written.is_empty() => Err(tag.flaw("<text> is empty")),
            _ if text.contains(char::is_control) => Err(tag.flaw("<text> types one line; press keys with <key>")),
            _ => Ok(Instruction::Text(text)),
        }
    }

    fn alternatives(&mut self, cursor: &mut Cursor<'_>, wait: &Tag) -> Result<Vec<Condition>, Flaw> {
        let mut any = Vec::new();
        while let Some(mut tag) = cursor.child(Some(wait))? {
            let name = tag.name.clone();
            let mut attributes = Attributes::new(&mut tag, self.properties);
            any.push(match &*name {
                "check" => check(&mut attributes)?,
                "screen" | "event" => {
                    let id = attributes.text("id")?.unwrap_or_default();
                    attributes.finish_with(&["id"])?;
                    self.scenario.events.extend((name == "event").then(|| id.clone()));
                    Condition(vec![if name == "event" { Expectation::Event(id) } else { Expectation::Screen(id) }])
                }
                _ => return Err(tag.flaw(format!("<wait> cannot hold <{name}>; it takes screen, event and check"))),
            });
            expect_empty(cursor, &tag)?;
        }
        let nothing = "<wait> needs a screen, an event or a check to wait for; no step waits for a fixed time";
        if any.is_empty() { Err(wait.flaw(nothing)) } else { Ok(any) }
    }

    fn handler(&mut self, cursor: &mut Cursor<'_>, mut attributes: Attributes<'_>) -> Result<Instruction, Trouble> {
        let (screen, event, file) = (attributes.text("screen")?, attributes.text("event")?, attributes.text("run")?);
        attributes.finish_with(&["screen", "event"])?;
        let tag = &*attributes.tag;
        if attributes.has("screen") && attributes.has("event") {
            return Err(tag.flaw("<on> takes a screen or an event, not both").into());
        }
        self.scenario.events.extend(event.clone());
        let trigger = event.map_or(Trigger::Screen(screen.unwrap_or_default()), Trigger::Event);
        if !attributes.has("run") {
            return Ok(Instruction::On { trigger, steps: self.steps(cursor, tag)? });
        }
        expect_empty(cursor, tag)?;
        let instruction = self.include_or_nothing(tag, file)?;
        let step = Step { file: self.current(), line: tag.line, span: tag.start..cursor.position(), instruction };
        Ok(Instruction::On { trigger, steps: vec![step] })
    }
}

fn check(attributes: &mut Attributes<'_>) -> Result<Condition, Flaw> {
    let mut parts = Vec::new();
    for (name, make) in CHECKS {
        parts.extend(attributes.text(name)?.map(make));
    }
    parts.extend(attributes.flag("changed")?.then_some(Expectation::Changed));
    parts.extend(attributes.flag("idle")?.then_some(Expectation::Idle));
    parts.extend(attributes.flag("healthy")?.then_some(Expectation::Healthy));
    attributes.finish_with(&[&CHECKS.map(|(name, _)| name)[..], &["changed", "idle", "healthy"]].concat())?;
    Ok(Condition(parts))
}

fn expect_empty(cursor: &mut Cursor<'_>, tag: &Tag) -> Result<(), Flaw> {
    let holds_nothing = |_| Err(tag.flaw(format!("this <{}> can hold no elements; end it with />", tag.name)));
    cursor.child(Some(tag))?.map_or(Ok(()), holds_nothing)
}
