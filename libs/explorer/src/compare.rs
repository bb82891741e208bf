//! What differs between two models.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::Model;

/// Ids depend on the order of the walk, so views go by their screen and selector.
fn names(model: &Model) -> HashMap<usize, String> {
    let views = model.views.iter().map(|view| {
        let name = if view.is_recycled { format!("{:?}", view.label) } else { view.selector.clone() };
        (view.id, format!("{name} on {}", view.screen))
    });
    let states =
        model.states.iter().map(|state| (state.id, format!("({}) {}", state.what, state.screen).trim().into()));
    views.chain(states).collect()
}

/// Where each key leads from each view.
fn moves(model: &Model) -> BTreeMap<(String, String), BTreeSet<String>> {
    let (names, mut moves) = (names(model), BTreeMap::<_, BTreeSet<_>>::new());
    let name = |id| names.get(&id).cloned().unwrap_or_default();
    model
        .edges
        .iter()
        .for_each(|edge| _ = moves.entry((name(edge.from), edge.key.to_string())).or_default().insert(name(edge.to)));
    moves
}

/// One line for each: `+` is new, `-` is gone and `~` has changed.
pub fn differences(old: &Model, new: &Model) -> Vec<String> {
    let views = [old, new].map(|model| {
        let names = names(model);
        model.views.iter().map(|view| (names[&view.id].clone(), view)).collect::<BTreeMap<_, _>>()
    });
    let faults = [old, new].map(|model| {
        BTreeSet::from_iter(
            model
                .faults
                .iter()
                .map(|fault| format!("{} at {}", fault.kind, names(model).remove(&fault.view).unwrap_or_default())),
        )
    });
    let mut lines = Vec::new();
    for (sign, this, other) in [('-', 0, 1), ('+', 1, 0)] {
        lines.extend(
            views[this]
                .keys()
                .filter(|name| !views[other].contains_key(*name))
                .map(|name| format!("{sign} view {name}")),
        );
        lines.extend(faults[this].difference(&faults[other]).map(|fault| format!("{sign} fault {fault}")));
    }
    let (before, after, nowhere) = (moves(old), moves(new), BTreeSet::from(["nowhere".to_owned()]));
    for place @ (from, key) in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let [was, is] = [&before, &after].map(|moves| moves.get(place).unwrap_or(&nowhere));
        let was_tried = [old, new].iter().all(|model| model.keys.iter().any(|tried| tried.to_string() == *key));
        // Of a key whose result varies, each walk sees another part.
        if was_tried
            && views.iter().all(|views| views.contains_key(from))
            && was.is_disjoint(is)
            && was.len().min(is.len()) == 1
        {
            let [was, is] = [was, is].map(|targets| targets.first().cloned().unwrap_or_default());
            lines.push(format!("~ {key} from {from}: led to {was}, leads to {is}"));
        }
    }
    let relabelled = views[0].iter().filter_map(|(name, was)| Some((name, was, views[1].get(name)?)));
    let relabelled = relabelled
        .filter(|(_, was, is)| was.label.replace(char::is_numeric, "") != is.label.replace(char::is_numeric, ""));
    lines
        .extend(relabelled.map(|(name, was, is)| format!("~ label of {name}: was {:?}, is {:?}", was.label, is.label)));
    lines
}
