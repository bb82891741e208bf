//! Puts a relation, and the answers that it was judged on, into words.

use std::collections::BTreeSet;

use crate::evaluate::Evaluated;
use crate::language::tree::Node;
use crate::problem::{Span, listed};
use crate::program::{Program, Relation};
use crate::value::Value;

const MOST_IDS: usize = 20;

impl Program {
    /// A part of the file, on one line.
    pub(crate) fn quote(&self, span: &Span) -> String {
        one_line(&self.file.text[span.clone()])
    }

    /// The relation as it is written, with each feature's value beside it.
    pub(crate) fn filled_in(&self, relation: &Relation, value_of: &dyn Fn(&Node) -> Evaluated) -> String {
        let (text, mut done, mut filled) = (&self.file.text, relation.span.start, String::new());
        let parts = relation.precondition.walk().chain(relation.postcondition.walk());
        for part in parts.filter(|part| matches!(part.node, Node::Input { .. } | Node::Output { .. })) {
            let value = value_of(&part.node).unwrap_or(Value::Undefined);
            filled += &format!("{}[{} = {value}]", one_line(&text[done..part.span.start]), self.quote(&part.span));
            done = part.span.end;
        }
        format!("{}: {filled}{}", relation.name.text, one_line(&text[done..relation.span.end]))
    }

    /// As in `m2+w2`.
    pub(crate) fn execution_name(&self, execution: &[usize]) -> String {
        execution.iter().map(|variable| self.variables[*variable].name.as_str()).collect::<Vec<_>>().join("+")
    }
}

fn one_line(text: &str) -> String {
    let mut line = String::new();
    let without_comments = text
        .split('\n')
        .map(|row| row.split_once("//").filter(|_| !row.contains(['"', '\''])).map_or(row, |(code, _)| code));
    for character in without_comments.collect::<Vec<_>>().join(" ").chars() {
        if !character.is_whitespace() || !line.ends_with(' ') {
            line.push(if character.is_whitespace() { ' ' } else { character });
        }
    }
    line
}

/// Which ids are in which of the named answers.
pub(crate) fn differing_ids(answers: &[(String, &[Value])]) -> Vec<String> {
    let sets: Vec<BTreeSet<_>> = answers.iter().map(|(_, ids)| ids.iter().collect()).collect();
    let mut groups = std::collections::BTreeMap::<Vec<&str>, Vec<_>>::new();
    for id in sets.iter().flatten().collect::<BTreeSet<_>>() {
        let holders = answers.iter().zip(&sets).filter(|(_, set)| set.contains(id)).map(|((name, _), _)| name.as_str());
        groups.entry(holders.collect()).or_default().push(id);
    }
    let line = |(holders, ids): (&Vec<&str>, &Vec<_>)| {
        let only = if holders.len() < answers.len() { "only " } else { "" };
        format!("{only}in {} ({}): {}", holders.join(" and "), ids.len(), listed(ids, MOST_IDS))
    };
    let mut lines: Vec<_> = groups.iter().map(line).collect();
    if let ([(_, first), (_, second), ..], 1) = (answers, groups.len()) {
        let moved = first.iter().zip(*second).enumerate().find(|(_, (a, b))| a != b);
        lines.extend(
            moved.map(|(index, (a, b))| format!("the order first differs at place {}: {a} and {b}", index + 1)),
        );
    }
    lines
}
