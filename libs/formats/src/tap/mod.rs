//! TAP 13 and 14, and the kernel's KTAP. The cases are the leaves, named by their path.

mod diagnostics;
mod level;
mod syntax;

use relaylab_protocol::{CappedLog, Outcome, Status, limits};

use self::diagnostics::Diagnostics;
use self::level::{Depth, Level};
use self::syntax::{Point, Statement};
use crate::Ending;
use crate::case::{self, Flaw};
use crate::lines::{Line, LineFormat};

const DEEPEST: usize = 32;

#[derive(Default)]
pub(crate) struct Tap {
    /// The innermost open document.
    level: Level,
    /// Those around it, outermost first.
    outer: Vec<Level>,
    /// How many `# ` prefixes mean nesting at present. Any further one starts a comment.
    prefixes: usize,
    is_ktap: bool,
    /// Diagnostics come before their result, not after it.
    is_kernel: bool,
    has_points: bool,
    has_bailed_out: bool,
    diagnostics: Diagnostics,
    flaw: Flaw,
}

impl LineFormat for Tap {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>) {
        if self.has_bailed_out {
            return;
        }
        let (mut depth, mut text) = self.measure(line.text);
        if self.diagnostics.take_yaml(line, depth, text, cases) {
            return;
        }
        let mut statement = Statement::parse(text);
        if let Some(comment) = text.strip_prefix("# ").filter(|_| depth.indent == 0 && self.prefixes < DEEPEST) {
            if let Some(name) = comment.strip_prefix("selftests: ").filter(|name| is_selftest(name)) {
                (self.prefixes, self.is_kernel) = (depth.prefixes + 1, true);
                self.diagnostics.release(cases);
                self.enter(depth, cases);
                self.diagnostics.log.take();
                return self.announce(&format!("selftests: {name}"));
            }
            // After a failure, this would be that test's own output.
            if matches!(Statement::parse(comment), Statement::Version { .. }) && !self.diagnostics.is_holding() {
                self.prefixes = depth.prefixes + 1;
                (depth, text) = self.measure(line.text);
                statement = Statement::parse(text);
            }
        }
        if matches!(statement, Statement::ClosingBrace) && !self.closes_brace(depth) {
            statement = Statement::Other;
        }
        if !matches!(statement, Statement::Other) {
            self.is_kernel |= line.is_stamped;
            self.diagnostics.release(cases);
        }
        match statement {
            Statement::Point(is_ok, rest) => self.point(depth, is_ok, rest, cases),
            Statement::Plan { count, comment } => self.plan(depth, count, comment, cases),
            Statement::Version { is_ktap } => self.version(depth, is_ktap, cases),
            Statement::Subtest(name) => self.subtest(depth, name, cases),
            Statement::ClosingBrace => self.close_brace(depth, cases),
            Statement::BailOut(reason) => {
                self.flaw.note(format!("the tests bailed out: {reason}").trim_end_matches([':', ' ']));
                // kselftest's runner goes on to its next program.
                self.has_bailed_out = depth.prefixes == 0;
            }
            Statement::Other => self.diagnostics.other(line, text),
        }
    }

    fn log(&mut self) -> &mut CappedLog {
        &mut self.diagnostics.log
    }

    fn running(&self) -> Option<&str> {
        self.level.announced.as_deref().filter(|_| self.level.braced.is_none())
    }

    fn is_over(&self) -> bool {
        let Level { plan, points, announced, braced, .. } = &self.level;
        let is_inside_a_test = !self.outer.is_empty() || announced.is_some() || braced.is_some();
        self.has_bailed_out || (!is_inside_a_test && plan.is_some_and(|plan| plan <= *points))
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        self.diagnostics.release(cases);
        self.close_brace(self.level.depth, cases);
        self.enter(Depth::default(), cases);
        self.abandon_announced(cases);
        self.level.disagreement().into_iter().for_each(|cause| self.flaw.note(cause));
        let skipped = self.level.skip_reason.take().filter(|_| !self.has_points);
        self.flaw.or(skipped.map_or(Ending::Complete, Ending::Skipped))
    }
}

impl Tap {
    fn measure<'a>(&self, mut text: &'a str) -> (Depth, &'a str) {
        let mut prefixes = 0;
        while let Some(rest) =
            text.strip_prefix("# ").or((text == "#").then_some("")).filter(|_| prefixes < self.prefixes)
        {
            (prefixes, text) = (prefixes + 1, rest);
        }
        let rest = text.trim_ascii_start();
        let indent = text[..text.len() - rest.len()].bytes().map(|blank| if blank == b'\t' { 4 } else { 1 }).sum();
        (Depth { prefixes, indent }, rest)
    }

    /// Makes the document at `depth` the innermost, and answers with the subtest that this has closed.
    fn move_to(&mut self, depth: Depth, cases: &mut Vec<Outcome>) -> Option<Level> {
        let mut closed = None;
        while self.level.depth > depth && !self.outer.is_empty() {
            self.abandon_announced(cases);
            let outer = self.outer.pop()?;
            let inner = std::mem::replace(&mut self.level, outer);
            closed.replace(inner).into_iter().for_each(|orphan| self.note_orphan(&orphan));
        }
        if self.level.depth < depth && self.outer.len() == DEEPEST {
            self.flaw.note(format_args!("subtests are nested more than {DEEPEST} deep"));
        } else if self.level.depth < depth {
            let announced = self.level.announced.take();
            let is_named = announced.is_some();
            let name = announced.unwrap_or_else(|| format!("{}{}", self.level.path, self.level.points + 1));
            let mut inner = Level::new(depth, path_below(name));
            inner.is_named = is_named;
            inner.may_lack_plan |= self.is_ktap;
            self.outer.push(std::mem::replace(&mut self.level, inner));
        }
        closed
    }

    /// As `move_to`, for a line that is no result and so cannot end a subtest.
    fn enter(&mut self, depth: Depth, cases: &mut Vec<Outcome>) {
        if self.level.depth == depth {
            self.close_brace(depth, cases);
        }
        self.move_to(depth, cases).into_iter().for_each(|orphan| self.note_orphan(&orphan));
    }

    fn note_orphan(&mut self, orphan: &Level) {
        let name = orphan.path.trim_end_matches('/');
        self.flaw
            .note(orphan.disagreement().unwrap_or_else(|| format!("the subtest '{name}' has no result of its own")));
    }

    fn announce(&mut self, name: &str) {
        let mut path = self.level.path.clone();
        syntax::push_unescaped(&mut path, name);
        self.level.announced = (!name.is_empty()).then(|| case::name(path));
    }

    fn abandon_announced(&mut self, cases: &mut Vec<Outcome>) {
        if let Some(name) = self.level.announced.take() {
            self.flaw.note(format_args!("the output has no result for '{name}'"));
            cases.push(case::never_ended(name, self.diagnostics.log.take()));
        }
    }

    /// Another document follows at the same depth: the next program or module, or the same one after a reboot.
    fn start_over(&mut self) {
        if let Some(cause) = self.level.disagreement() {
            self.flaw.note(format_args!("{cause}, and then starts over"));
        }
        let mut next = Level::new(self.level.depth, std::mem::take(&mut self.level.path));
        (next.has_failure, next.is_named, next.may_lack_plan) =
            (self.level.has_failure, true, self.level.may_lack_plan);
        self.level = next;
    }

    fn version(&mut self, depth: Depth, is_ktap: bool, cases: &mut Vec<Outcome>) {
        self.is_ktap |= is_ktap;
        self.is_kernel |= is_ktap;
        self.enter(depth, cases);
        self.abandon_announced(cases);
        // Some producers print the version again after their plan.
        if self.level.points > 0 || self.level.plan == Some(0) || self.is_kernel && self.level.plan.is_some() {
            self.start_over();
        }
        if self.outer.is_empty() {
            self.diagnostics.log.take();
        }
    }

    fn plan(&mut self, depth: Depth, count: u64, comment: &str, cases: &mut Vec<Outcome>) {
        self.enter(depth, cases);
        match self.level.plan {
            // Many kselftests print their plan at both ends.
            Some(plan) if plan == count && depth.prefixes > 0 => return,
            // ksft_exit_skip withdraws the plan in this way.
            Some(_) if count == 0 && depth.prefixes > 0 && self.level.points == 0 => {}
            Some(_) => self.start_over(),
            None => {}
        }
        self.level.plan = Some(count);
        self.level.plan_is_last = self.level.points > 0 && depth.prefixes == 0;
        self.level.skip_reason = case::message(syntax::skip_reason(comment)).filter(|_| count == 0);
    }

    /// `# Subtest:` stands before its subtest in TAP 14, and inside it in KUnit and older producers.
    fn subtest(&mut self, depth: Depth, name: &str, cases: &mut Vec<Outcome>) {
        self.enter(depth, cases);
        match self.outer.last() {
            Some(outer) if !self.level.is_named && self.level.is_untouched() && !name.is_empty() => {
                self.level.path = path_below(format!("{}{name}", outer.path));
                (self.level.is_named, self.level.may_lack_plan) = (true, true);
            }
            _ => self.announce(name),
        }
    }

    fn closes_brace(&self, depth: Depth) -> bool {
        self.outer.iter().chain([&self.level]).any(|level| level.depth == depth && level.braced.is_some())
    }

    fn close_brace(&mut self, depth: Depth, cases: &mut Vec<Outcome>) {
        let level = self.outer.iter_mut().chain([&mut self.level]).rfind(|level| level.depth == depth);
        if let Some((is_ok, text)) = level.and_then(|level| level.braced.take()) {
            let closed = self.move_to(depth, cases);
            let text = if closed.is_some() { text.trim_end_matches('{') } else { &text };
            self.conclude(&Point::parse(is_ok, text, false), closed, cases);
            self.diagnostics.release(cases);
        }
    }

    fn point(&mut self, mut depth: Depth, is_ok: bool, text: &str, cases: &mut Vec<Outcome>) {
        self.diagnostics.follow_point(depth);
        // In KTAP only a header opens a subtest, and results may be indented further than their header.
        if self.is_ktap && !self.outer.is_empty() && depth.prefixes == self.level.depth.prefixes {
            depth = depth.min(self.level.depth);
        }
        self.prefixes = depth.prefixes;
        if self.level.braced.is_some() && self.level.depth == depth {
            self.close_brace(depth, cases);
        }
        let closed = self.move_to(depth, cases);
        if let Some(opening) = text.strip_suffix(" {").filter(|_| closed.is_none() && !self.is_kernel) {
            self.announce(Point::parse(is_ok, opening, false).description);
            self.level.braced = Some((is_ok, text.into()));
        } else {
            self.conclude(&Point::parse(is_ok, text, self.is_kernel), closed, cases);
        }
    }

    /// Counts a result, and makes a case of it unless its subtests say all that it does.
    fn conclude(&mut self, point: &Point<'_>, subtest: Option<Level>, cases: &mut Vec<Outcome>) {
        if self.level.plan_is_last {
            self.flaw.note("the output has results on both sides of its plan");
        }
        self.has_points = true;
        let number = self.level.count(point.number);
        // Node announces even a leaf, and always follows it with YAML that has its duration.
        let expects_yaml = self.level.announced.take().is_some();
        let (mut status, mut message) = (point.status, case::message(point.reason));
        if let Some(subtest) = subtest {
            if let Some(cause) = subtest.disagreement().filter(|_| status != Status::Skipped || subtest.has_failure) {
                self.flaw.note(cause);
            }
            self.level.has_failure |= subtest.has_failure;
            if subtest.has_failure || (subtest.points > 0 && status != Status::Failed) {
                self.diagnostics.log.take();
                return;
            } else if subtest.points > 0 && self.is_ktap && subtest.depth.prefixes == 0 {
                // A KTAP suite has no checks of its own, so this output contradicts itself.
                (status, message) = (Status::Error, Some("it is 'not ok', but none of its subtests failed".into()));
            } else if status == Status::Passed && subtest.skip_reason.is_some() {
                (status, message) = (Status::Skipped, subtest.skip_reason);
            }
        }
        self.level.has_failure |= status.is_trouble();
        let mut name = String::with_capacity(self.level.path.len() + point.description.len());
        name.push_str(&self.level.path);
        match point.description {
            "" => name.push_str(&number.to_string()),
            description => syntax::push_unescaped(&mut name, description),
        }
        let case = Outcome { message, duration_ms: point.duration_ms, ..Outcome::new(Some(case::name(name)), status) };
        if !self.is_kernel && (status == Status::Failed || expects_yaml) {
            self.diagnostics.hold(case);
        } else {
            cases.push(Outcome { log: self.diagnostics.log.take(), ..case });
        }
    }
}

/// Leaves room in a name for the leaf.
fn path_below(name: String) -> String {
    limits::clip(name, limits::NAME_BYTES / 2) + "/"
}

/// The runner's header is `selftests: FOLDER: PROGRAM`; its tests print other lines that start alike.
fn is_selftest(name: &str) -> bool {
    name.split_once(": ").is_some_and(|(folder, program)| !folder.contains(' ') && !program.contains(' '))
}
