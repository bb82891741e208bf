//! One TAP document, the outermost or a subtest: its results so far, held against its plan.

/// How deep a line is nested: by kselftest's `# ` prefixes first, then by indentation.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Depth {
    pub prefixes: usize,
    pub indent: usize,
}

#[derive(Default)]
pub(super) struct Level {
    pub depth: Depth,
    /// What the names of its cases start with: nothing, or a path and a slash.
    pub path: String,
    pub is_named: bool,
    /// KUnit and kselftest leave out the plan of a subtest whose size they do not know.
    pub may_lack_plan: bool,
    pub plan: Option<u64>,
    pub plan_is_last: bool,
    pub skip_reason: Option<String>,
    pub points: u64,
    pub has_failure: bool,
    /// The full name of the test that a comment has announced, until its result or its first subtest comes.
    pub announced: Option<String>,
    /// A result that ended in `{`. It counts once its subtests have been read.
    pub braced: Option<(bool, String)>,
    /// Zero when the results' numbers are 1 to `points` in any order. Checks that in constant memory.
    imbalance: u64,
}

impl Level {
    pub fn new(depth: Depth, path: String) -> Self {
        Self { depth, path, may_lack_plan: depth.prefixes > 0, ..Self::default() }
    }

    pub fn is_untouched(&self) -> bool {
        self.points == 0 && self.plan.is_none()
    }

    /// Counts a result, and answers with its number.
    pub fn count(&mut self, number: Option<u64>) -> u64 {
        self.points += 1;
        let number = number.unwrap_or(self.points);
        self.imbalance = self.imbalance.wrapping_add(scatter(number)).wrapping_sub(scatter(self.points));
        number
    }

    /// How the results disagree with the plan, if they do.
    pub fn disagreement(&self) -> Option<String> {
        let Self { points, .. } = self;
        let subject = self.path.strip_suffix('/').map_or("the output".into(), |name| format!("the subtest '{name}'"));
        Some(match self.plan {
            None if self.may_lack_plan => return None,
            None if *points == 0 => format!("{subject} has no TAP plan and no results"),
            None => format!("{subject} has no plan (a line such as 1..{points}), so it may be cut short"),
            Some(plan) if plan != *points => format!("{subject} plans {plan} tests but reports {points}"),
            // A kselftest that forks repeats numbers.
            Some(plan) if self.imbalance != 0 && self.depth.prefixes == 0 => {
                format!("{subject} does not number its tests 1 to {plan}, each once")
            }
            Some(_) => return None,
        })
    }
}

fn scatter(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ (mixed >> 32)
}
