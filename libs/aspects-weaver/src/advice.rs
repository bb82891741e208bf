//! The code that goes into a function for its join points. It has no line break.

use std::collections::BTreeSet;

use crate::arguments::{Ownership, ownership};
use crate::aspects::Aspect;
use crate::closures::restore_signatures;
use crate::code::{Code, Snippets};
use crate::edits::Edits;
use crate::functions::{Function, statements};
use crate::matching::{JoinPoint, Role};
use crate::order::OTHER_STATE;
use crate::region::Bounds;
use crate::source::{Place, Result};
use crate::tables::{RUNTIME as RT, Site};

/// Lints are for the program's own code.
const QUIET: &str = "#[allow(unused, unused_qualifications, unreachable_patterns, clippy::all, clippy::pedantic)]";

/// An aspect, with expressions that stand for its code.
pub struct Advice<'a> {
    aspect: &'a Aspect,
    pre: Option<Condition>,
    post: Option<Condition>,
    old: Vec<String>,
    /// A statement: the refusal, or nothing.
    refusal: String,
    /// The state, and its number given a reference to it in `__state`.
    state: Option<(String, String)>,
}

struct Condition {
    holds: String,
    values: String,
}

impl<'a> Advice<'a> {
    pub fn new(aspect: &'a Aspect, snippets: &mut Snippets) -> Result<Self> {
        let mut condition =
            |code: &Option<Code>| code.as_ref().map(|code| Condition::new(code, aspect, snippets)).transpose();
        let (pre, post) = (condition(&aspect.pre)?, condition(&aspect.post)?);
        let old = aspect.old.iter().map(|(_, code)| snippets.code(code)).collect::<Result<_>>()?;
        let fallback = aspect.refuse.as_ref().map(|code| snippets.code(code)).transpose()?;
        let refusal = fallback.map_or(String::new(), |fallback| format!("return {fallback};"));
        let mut state = None;
        if let Some((order, code)) = aspect.order.as_ref().and_then(|order| Some((order, order.state.as_ref()?))) {
            let arms: String =
                order.states.iter().zip(1..).map(|(name, number)| format!("{name} => {number}, ")).collect();
            let number = snippets.include(&order.place, &format!("match *__state {{ {arms}_ => {OTHER_STATE} }}"))?;
            state = Some((snippets.code(code)?, number));
        }
        Ok(Self { aspect, pre, post, old, refusal, state })
    }

    /// The names that its code takes from the function's scope after the call.
    fn read_afterwards(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let aspect = self.aspect;
        let with_post = aspect.show.iter().flatten().chain(&aspect.refuse).filter(|_| aspect.post.is_some());
        let in_post = aspect.post.iter().chain(with_post).flat_map(|code| &code.names);
        let in_state = aspect.order.iter().flat_map(|order| &order.state).flat_map(|code| &code.names);
        let in_post = in_post.filter(|name| aspect.old.iter().all(|(old, _)| old != *name));
        in_post.chain(in_state).map(String::as_str).filter(|name| *name != "result")
    }
}

impl Condition {
    fn new(code: &Code, aspect: &Aspect, snippets: &mut Snippets) -> Result<Self> {
        let values = match &aspect.show {
            Some(show) => {
                let shown: Vec<_> = show.iter().map(|code| code.text.trim().to_owned()).collect();
                snippets.include(show.first().map_or(&code.place, |first| &first.place), &format_values(&shown))?
            }
            None => snippets.include(&code.place, &format_values(&code.values))?,
        };
        Ok(Self { holds: snippets.code(code)?, values })
    }

    fn check(&self, site: &str, refusal: &str) -> String {
        let Self { holds, values } = self;
        format!(
            "{site}.fire(); let __attempt = {site}.attempt(); let __holds: bool = {holds}; \
             if __holds {{ __attempt.end(); }} else {{ __attempt.violate({values}); {refusal} }} "
        )
    }
}

fn shown(value: &str) -> String {
    format!("(&&{RT}::Value(&({value}))).shown()")
}

fn format_values(values: &[String]) -> String {
    let labels: Vec<_> = values.iter().map(|value| value.replace('{', "{{").replace('}', "}}") + "={:?}").collect();
    let arguments: String = values.iter().map(|value| format!(", {}", shown(value))).collect();
    format!("{RT}::format_args!({:?}{arguments})", labels.join(" "))
}

fn checks(code: &str) -> String {
    if code.is_empty() {
        return String::new();
    }
    format!("{QUIET} {{ use {RT}::{{AsInteger as _, WithDebug as _, WithoutDebug as _}}; {code}}}; ")
}

/// One function's woven code, in the order in which it runs: whatever may refuse the call comes before anything
/// logs or times it.
#[derive(Default)]
struct Stages {
    admission: String,
    steps: String,
    variables: String,
    timers: String,
    regions: String,
    observations: String,
    conclusions: String,
    /// The sites of the post-conditions, each with a comma.
    posts: String,
}

pub struct Weaving<'a> {
    pub function: &'a Function<'a>,
    pub advice: &'a [Advice<'a>],
    pub sites: &'a mut Vec<Site>,
}

impl Weaving<'_> {
    pub fn weave(mut self, join_points: &[JoinPoint], edits: &mut Edits) {
        let mut stages = Stages::default();
        for join_point in join_points {
            self.stage(join_point, &mut stages);
        }
        let Stages { admission, steps, variables, timers, regions, observations, conclusions, posts } = stages;
        let lints = if regions.is_empty() { "" } else { "#![allow(clippy::unit_arg)] " };
        let start = format!("{lints}{}{variables}{timers}", checks(&(admission + &steps)));
        let end = checks(&(observations + &conclusions));
        let body = statements(self.function.body);
        if end.is_empty() {
            edits.wrap(body, start + &regions, "");
        } else {
            // A body of its own catches every `return` and `?`, those inside macros too.
            let result = self.function.result_type();
            let whole = join_points.iter().filter(|join_point| matches!(join_point.role, Role::Whole));
            let read: BTreeSet<_> = whole.flat_map(|whole| self.advice[whole.aspect].read_afterwards()).collect();
            let Ownership { taken, kept } = ownership(self.function.signature, &read, edits);
            let (taken, kept) = (checks(&taken), checks(&kept));
            let (open, close) = if self.function.is_async() {
                let typed = format!("{QUIET} if false {{ return {RT}::never::<{result}>(); }}");
                (format!("{RT}::async_body([{posts}], async {{ {typed} "), "}).await")
            } else {
                (format!("{RT}::body([{posts}], || -> {result} {{ "), "})")
            };
            let binding = format!("#[allow(clippy::let_unit_value, clippy::unused_unit)] let result: {result}");
            let before = format!("{start}{binding} = {open}{taken}{regions}");
            edits.wrap(body, before, &format!("{close}; {kept}{end}result "));
            restore_signatures(self.function, edits);
        }
        for join_point in join_points {
            if let Role::Region(bounds) = &join_point.role {
                self.region(join_point.aspect, bounds, edits);
            }
        }
    }

    fn stage(&mut self, &JoinPoint { aspect: index, ref role, .. }: &JoinPoint, stages: &mut Stages) {
        let (advice, place) = (&self.advice[index], &self.function.place);
        let order = format!("&crate::woven::ORDER_{index}");
        match role {
            Role::Whole => {
                stages.admission += &self.admission(index, place);
                if let Some(timer) = self.timer(index, place) {
                    stages.timers += &format!("let __timer_{index} = {timer}; ");
                }
                if let Some((state, number)) = &advice.state {
                    let (site, seen) = (self.site(index, "order", 0, place), shown("*__state"));
                    stages.observations += &format!(
                        "{{ let __attempt = {site}.attempt(); let __state = &{state}; __attempt.end(); \
                         {site}.observe({order}, {number}, \
                         {RT}::format_args!(\"{{:?}}\", {seen})); }} "
                    );
                }
                if let Some(post) = &advice.post {
                    let (site, mut names) = (self.site(index, "post", 0, place), String::new());
                    for ((name, _), value) in advice.aspect.old.iter().zip(&advice.old) {
                        let kept = format!("__old_{index}_{}", name.trim_start_matches("r#"));
                        stages.variables += &format!(
                            "let __attempt = {site}.attempt(); {QUIET} let {kept} = {value}; __attempt.end(); "
                        );
                        names += &format!("let {name} = {kept}; ");
                    }
                    stages.posts += &format!("&{site}, ");
                    let check = post.check(&site, &advice.refusal);
                    stages.conclusions += &format!("{{ {names}{check}}} ");
                }
            }
            Role::Step(state) => {
                let (site, refusal) = (self.site(index, "order", 0, place), &advice.refusal);
                stages.steps += &format!("if !{site}.call({order}, {state}, {}) {{ {refusal} }} ", !refusal.is_empty());
            }
            Role::DoneBy => {
                let goal = advice.aspect.order.as_ref().map_or(0, |order| order.goal);
                stages.observations += &format!("{}.reached({order}, {goal}); ", self.site(index, "order", 0, place));
            }
            Role::Region(_) => stages.regions += &format!("let __region_{index} = &mut {RT}::None; "),
        }
    }

    fn region(&mut self, index: usize, bounds: &Bounds, edits: &mut Edits) {
        let region = format!("__region_{index}");
        for body in &bounds.turns {
            let turn = format!("__turn_{index}");
            edits.wrap(
                body.clone(),
                format!("let {turn} = {RT}::Turn(&mut *{region}); let {region} = &mut *{turn}.0; "),
                "",
            );
        }
        for code in &bounds.beyond {
            edits.wrap(code.clone(), checks(&format!("*{region} = {RT}::None; ")), "");
        }
        for call in &bounds.from {
            let place = self.function.place.source.at(call.start);
            let (admission, timer) = (self.admission(index, &place), self.timer(index, &place).unwrap_or("()".into()));
            let open = checks(&format!(
                "if {RT}::Option::is_none({region}) {{ {admission}*{region} = {RT}::Some({timer}); }} "
            ));
            edits.wrap(call.clone(), format!("{RT}::after({{ {open}}}, "), ")");
        }
        for call in &bounds.to {
            edits.wrap(call.clone(), format!("{RT}::close("), &format!(", {region})"));
        }
    }

    /// The checks before a call or a region.
    fn admission(&mut self, index: usize, place: &Place) -> String {
        let Advice { aspect, pre, refusal, .. } = &self.advice[index];
        let mut code = pre.as_ref().map_or(String::new(), |pre| pre.check(&self.site(index, "pre", 0, place), refusal));
        if let Some(bytes) = aspect.min_free_bytes {
            let enough = match aspect.wait_micros {
                Some(micros) if self.function.is_async() => format!("await_memory({micros}).await"),
                Some(micros) => format!("wait_for_memory({micros})"),
                None => "memory()".into(),
            };
            code += &format!("if !{}.{enough} {{ {refusal} }} ", self.site(index, "memory", bytes, place));
        }
        code
    }

    fn timer(&mut self, index: usize, place: &Place) -> Option<String> {
        Some(format!("{}.time()", self.site(index, "time", self.advice[index].aspect.limit_micros?, place)))
    }

    fn site(&mut self, aspect: usize, check: &'static str, limit: u32, place: &Place) -> String {
        self.sites.push(Site { aspect, check, limit, function: self.function.short_name(), place: place.to_string() });
        format!("crate::woven::SITES[{}]", self.sites.len() - 1)
    }
}
