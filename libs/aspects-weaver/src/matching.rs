//! Decides where each aspect goes. A pointcut that matches nothing is a fault.

use crate::aspects::{Aspect, Aspects, Region};
use crate::code::Code;
use crate::functions::Function;
use crate::pattern::{Name, Pattern};
use crate::region::{self, Bounds};
use crate::source::Result;

/// What an aspect does in a function.
pub enum Role {
    /// Its checks go around the whole body.
    Whole,
    Region(Bounds),
    /// A call of the function is this state of the aspect's order.
    Step(usize),
    /// The order must be complete when the function returns.
    DoneBy,
}

pub struct JoinPoint {
    pub aspect: usize,
    pub function: usize,
    pub role: Role,
}

#[derive(Default)]
pub struct Matches {
    pub join_points: Vec<JoinPoint>,
    /// The functions that a wildcard names but that cannot take the aspect: the aspect, the function and the reason.
    pub passed_over: Vec<(usize, usize, &'static str)>,
}

pub struct Matcher<'a> {
    pub aspects: &'a Aspects,
    pub functions: &'a [Function<'a>],
    pub matches: Matches,
}

impl Matcher<'_> {
    pub fn add(&mut self, index: usize) -> Result<()> {
        let aspect = &self.aspects.all[index];
        for pattern in &aspect.except {
            self.named_by(pattern)?;
        }
        let mut found = Vec::new();
        let on = self.select(index, &aspect.on, aspect.follows_calls())?;
        match &aspect.region {
            Some(region) => found.extend(self.regions(aspect, region, on)?),
            None => found.extend(on.into_iter().map(|function| (function, Role::Whole))),
        }
        if let Some(order) = &aspect.order {
            for (state, patterns) in order.calls.iter().enumerate() {
                for function in self.select(index, patterns, false)? {
                    if found.iter().any(|(other, _)| *other == function) {
                        let name = self.functions[function].short_name();
                        return Err(order.place.fault(format!("`{name}` is two states of `order`; spell it one way")));
                    }
                    found.push((function, Role::Step(state + 1)));
                }
            }
            found
                .extend(self.select(index, &order.done_by, true)?.into_iter().map(|function| (function, Role::DoneBy)));
        }
        let join_points = found.into_iter().map(|(function, role)| JoinPoint { aspect: index, function, role });
        self.matches.join_points.extend(join_points);
        Ok(())
    }

    fn named_by(&self, pattern: &Pattern) -> Result<Vec<usize>> {
        let named: Vec<_> =
            (0..self.functions.len()).filter(|at| pattern.matches(&self.functions[*at].names)).collect();
        if named.is_empty() {
            let suggestion = pattern.suggestion(self.functions.iter().flat_map(|function| &function.names));
            return Err(pattern.place.fault(format!("`{}` matches no function{suggestion}", pattern.text)));
        }
        Ok(named)
    }

    fn select(&mut self, index: usize, patterns: &[Pattern], after: bool) -> Result<Vec<usize>> {
        let (aspect, mut selected) = (&self.aspects.all[index], Vec::new());
        for pattern in patterns {
            let before = selected.len();
            for at in self.named_by(pattern)?.into_iter().filter(|at| !is_excepted(aspect, &self.functions[*at])) {
                let function = &self.functions[at];
                match self.obstacle(aspect, function, after) {
                    None => selected.push(at),
                    Some(reason) if pattern.has_wildcard() => self.matches.passed_over.push((index, at, reason)),
                    Some(reason) => {
                        let (name, place) = (function.short_name(), &function.place);
                        return Err(pattern.place.fault(format!("`{name}` at {place} cannot be woven: {reason}")));
                    }
                }
            }
            if selected.len() == before {
                let message =
                    format!("every function that `{}` matches is in `except` or cannot be woven", pattern.text);
                return Err(pattern.place.fault(message));
            }
        }
        selected.sort_unstable();
        selected.dedup();
        Ok(selected)
    }

    fn obstacle(&self, aspect: &Aspect, function: &Function<'_>, after: bool) -> Option<&'static str> {
        let is_named = |name: &Name| match &name[..] {
            [owner, method] if owner == "Self" => function.owner.is_some() && function.names[0].last() == Some(method),
            _ => function.names.iter().any(|own| own.ends_with(name)),
        };
        let is_hook = |hook: &Code| is_named(&hook.text.trim().split("::").map(String::from).collect());
        let mut hooks = self.aspects.runtime.values().chain(&aspect.handler);
        let calls_itself = aspect.code().flat_map(|code| &code.calls).any(is_named) || hooks.any(is_hook);
        function.obstacle(after).or(calls_itself.then_some("the check itself calls it, and would never end"))
    }

    fn regions(&self, aspect: &Aspect, region: &Region, on: Vec<usize>) -> Result<Vec<(usize, Role)>> {
        let may_hold = |at: &usize| {
            let function = &self.functions[*at];
            !is_excepted(aspect, function) && self.obstacle(aspect, function, false).is_none()
        };
        let searched = if aspect.on.is_empty() { (0..self.functions.len()).filter(may_hold).collect() } else { on };
        let calls: Vec<_> = searched.iter().map(|at| region::calls(&self.functions[*at])).collect();
        for pattern in region.from.iter().chain(&region.to) {
            if !calls.iter().flatten().any(|call| pattern.matches(&call.names)) {
                let suggestion = pattern.suggestion(calls.iter().flatten().flat_map(|call| &call.names));
                let message = format!("`{}` matches no call outside closures and macros{suggestion}", pattern.text);
                return Err(pattern.place.fault(message));
            }
        }
        let bounds = searched.into_iter().zip(&calls).filter_map(|(at, calls)| Some((at, region.bounds(calls)?)));
        let found: Vec<_> = bounds.map(|(at, bounds)| (at, Role::Region(bounds))).collect();
        if found.is_empty() {
            let (from, to) = (&region.from[0], &region.to[0]);
            return Err(from.place.fault(format!("no function calls `{}` and later `{}`", from.text, to.text)));
        }
        Ok(found)
    }
}

fn is_excepted(aspect: &Aspect, function: &Function<'_>) -> bool {
    aspect.except.iter().any(|pattern| pattern.matches(&function.names))
}
