//! The `order` of an aspect: chains such as `Off -> Booting -> Ready`, as a table of the steps that are allowed.

use syn::parse::Parser;

use crate::code::Code;
use crate::pattern::Pattern;
use crate::source::{Place, Result};

/// The runtime logs a state in five bits: 0 is the start, and this is any state that the aspect does not name.
pub const OTHER_STATE: usize = 31;

pub struct Order {
    pub place: Place,
    /// State `n` is at `n - 1`.
    pub states: Vec<String>,
    /// For the start and then each state, a bit for each state that may follow.
    pub next: Vec<u32>,
    /// Where the first chain ends.
    pub goal: usize,
    /// What is logged after each call. Without it, the states are calls.
    pub state: Option<Code>,
    /// Each state's functions, where the states are calls.
    pub calls: Vec<Vec<Pattern>>,
    pub done_by: Vec<Pattern>,
}

impl Order {
    pub fn parse(
        chains: &[String],
        place: &Place,
        state: Option<Code>,
        done_by: Vec<Pattern>,
        pointcut: impl Fn(&str) -> Result<Vec<Pattern>>,
    ) -> Result<Self> {
        if chains.is_empty() || !chains.iter().all(|chain| chain.contains("->")) {
            return Err(place.fault("each entry of `order` is a chain of states, as in \"a -> b -> c\""));
        }
        let (mut states, mut next, mut goal) = (Vec::<String>::new(), vec![1 << 1], 0);
        for chain in chains {
            let mut previous = None;
            for name in chain.split("->").map(str::trim) {
                let known = states.iter().position(|state| state == name);
                if known.is_none() {
                    states.push(name.into());
                    next.push(0);
                }
                let number = known.map_or(states.len(), |position| position + 1);
                if number >= OTHER_STATE {
                    return Err(place.fault(format!("`order` has more than {} states; split it", OTHER_STATE - 1)));
                }
                if let Some(previous) = previous.replace(number) {
                    next[previous] |= 1 << number;
                }
            }
            if goal == 0 {
                goal = previous.unwrap_or_default();
            }
        }
        let mut calls = Vec::new();
        for name in &states {
            match state {
                Some(_) => check_state(name, place)?,
                None => calls.push(pointcut(name)?),
            }
        }
        Ok(Self { place: place.clone(), states, next, goal, state, calls, done_by })
    }

    /// The states as reports show them: `Mode::Off` is `Off`.
    pub fn short_names(&self) -> Vec<&str> {
        let is_path = |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || "_:".contains(letter));
        let short = self.states.iter().map(|name| name.rsplit_once("::").filter(|_| is_path(name)));
        short.zip(&self.states).map(|(short, name)| short.map_or(name.as_str(), |(_, last)| last)).collect()
    }
}

fn check_state(name: &str, place: &Place) -> Result<()> {
    match crate::nesting::tokens(name).and_then(|tokens| syn::Pat::parse_multi.parse2(tokens)) {
        // Misspelt, a bare name would bind the state, and so match them all.
        Ok(syn::Pat::Ident(_)) | Err(_) => Err(place.fault(format!(
            "`{name}` is not a state; write a pattern with its type, as in `Mode::Ready` or `Mode::Busy(_)`, or a literal"
        ))),
        Ok(_) => Ok(()),
    }
}
