//! Says how each input was read.

use std::collections::BTreeMap;

use serde::Serialize;

use super::plan::{Opened, Plan, Tables, table_of};
use crate::columns::Role;
use crate::join::TargetColumns;
use crate::layout::{KeyColumn, Pairing, Shape, TargetIds, TargetLayout, pair_keys};
use crate::options::InputName;
use crate::tables::Table;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Description {
    pub format: &'static str,
    pub layout: &'static str,
    /// The columns of each role.
    pub columns: BTreeMap<&'static str, Vec<String>>,
    pub order: Option<&'static str>,
    pub paired: Option<&'static str>,
    pub unused: Vec<String>,
    /// Unused columns that must not have two values for one key.
    #[serde(skip)]
    pub checked: Vec<String>,
    /// The columns of the parts of the key that every input has, in the same order for each.
    #[serde(skip)]
    pub common_keys: Vec<String>,
}

pub type Inputs = Vec<(String, Description)>;

impl Description {
    fn add<'a>(&mut self, role: Role, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            self.columns.entry(role.word()).or_default().push(name.clone());
        }
    }

    fn add_labels(&mut self, names: &[String]) {
        for name in names {
            self.columns.entry("by").or_default().push(name.clone());
        }
    }

    fn add_targets(&mut self, layout: &TargetLayout, columns: &TargetColumns, role: Role) {
        self.add(Role::Key, layout.keys.iter().map(|key| &key.name));
        self.add(role, columns.ids.iter().map(|spec| &spec.name));
        self.add(Role::Gain, &layout.gain);
        self.add(Role::Exclude, &layout.exclude);
        self.add(Role::Weight, &layout.weight);
        self.add_labels(&layout.labels);
        self.checked.extend(layout.constants.iter().cloned());
    }

    pub(super) fn of_side(
        layout: &TargetLayout,
        columns: &TargetColumns,
        role: Role,
        is_joined: bool,
    ) -> Self {
        let mut description = Self {
            layout: if matches!(layout.ids, TargetIds::Items(_)) { "long" } else { "list" },
            paired: Some(if is_joined { "by key" } else { "by row" }),
            ..Self::default()
        };
        description.add_targets(layout, columns, role);
        description
    }

    pub(super) fn finish(mut self, table: &Table) -> (String, Self) {
        let schema = table.schema();
        let in_memory = if schema.is_mapping {
            "dict"
        } else if table.file.is_some() {
            "pickle"
        } else {
            "table"
        };
        self.format = table.format().map_or(in_memory, |format| format.word());
        for (name, _) in &table.options.conditions {
            self.columns.entry("where").or_default().push(name.clone());
        }
        let mut is_used = vec![false; schema.columns().len()];
        for (position, _) in
            self.columns.values().flatten().filter_map(|name| schema.locate(name).ok())
        {
            is_used[position] = true;
        }
        let unused = schema.columns().iter().zip(is_used).filter(|(_, is_used)| !is_used);
        self.unused = unused.map(|(column, _)| column.name.clone()).collect();
        (table.input.to_string(), self)
    }
}

fn predictions(tables: &Tables<'_>, plan: &Plan) -> Description {
    let own = &plan.layout.rankings;
    let mut description = Description { checked: own.constants.clone(), ..Description::default() };
    description.add(Role::Key, own.keys.iter().map(|key| &key.name));
    description.add(Role::Exclude, &own.exclude);
    description.add(Role::Weight, &own.weight);
    description.add(Role::Run, own.runs.iter().map(|&at| &own.labels[at]));
    description.add_labels(&own.labels);
    description.add_labels(&own.shared);
    let layout = match &own.shape {
        Shape::List(_) => "list",
        Shape::Wide(_) => "wide",
        Shape::Long(_) => "long",
        Shape::Matrix { item_ids, .. } => {
            description.add(Role::Item, item_ids);
            "matrix"
        }
    };
    let (role, names) = own.shape.columns();
    let has_queries = tables.items.is_some();
    description.layout = if has_queries { "embeddings" } else { layout };
    description.add(if has_queries { Role::Predictions } else { role }, names);
    own.order.iter().for_each(|order| description.add(order.role, [&order.name]));
    let is_map = names
        .first()
        .is_some_and(|name| tables.predictions.marks(name).contains(crate::cells::Marks::MAP));
    let counts =
        own.order.first().filter(|_| own.is_long() || own.is_order_named).map(|order| order.role);
    description.order =
        Some(match counts.or((is_map || layout == "matrix").then_some(Role::Score)) {
            Some(Role::Rank) => "rising rank",
            Some(Role::Distance) => "rising distance",
            Some(_) => "falling score",
            None => "as listed",
        });
    description
}

pub fn inputs(tables: &Tables<'_>, plan: &Plan) -> Inputs {
    let mut ours = predictions(tables, plan);
    let mut others = Vec::new();
    if let (Some(layout), Some(columns)) = (&plan.layout.targets, &plan.targets) {
        match table_of(&tables.targets) {
            Some(table) => others.push(
                Description::of_side(
                    layout,
                    columns,
                    Role::Target,
                    plan.layout.pairing == Pairing::ByKey,
                )
                .finish(table),
            ),
            None => {
                ours.add_targets(layout, columns, Role::Target);
                ours.paired = Some("inline");
            }
        }
    }
    let sides = [
        (table_of(&tables.exclude), &plan.exclude, Role::Exclude),
        (table_of(&tables.item_ids), &plan.item_ids, Role::Item),
    ];
    let cases_have_keys = !plan.rankings.keys.is_empty()
        || plan.targets.as_ref().is_some_and(|own| !own.keys.is_empty());
    for (table, side, role) in sides {
        if let Some((table, side)) = table.zip(side.as_ref()) {
            let is_joined = cases_have_keys && !side.layout.keys.is_empty();
            others.push(
                Description::of_side(&side.layout, &side.columns, role, is_joined).finish(table),
            );
        }
    }
    for (name, opened) in
        [(InputName::Targets, &tables.targets), (InputName::Exclude, &tables.exclude)]
    {
        if let Some(Opened::Rows(_)) = opened {
            others.push((
                name.to_string(),
                Description {
                    format: "array",
                    layout: "list",
                    paired: Some("by row"),
                    ..Description::default()
                },
            ));
        }
    }
    let mut all: Inputs = [ours.finish(&tables.predictions)].into_iter().chain(others).collect();
    for (name, keys) in common_keys(plan) {
        if let Some((_, description)) = all.iter_mut().find(|(own, _)| *own == name.to_string()) {
            description.common_keys = keys;
        }
    }
    all
}

/// Exclusions may have only some parts of the cases' keys, such as the user of each step.
fn common_keys(plan: &Plan) -> [(InputName, Vec<String>); 3] {
    let rankings = &plan.layout.rankings.keys;
    let targets = plan.layout.targets.as_ref().map_or(&[][..], |own| &own.keys);
    let exclude = plan.exclude.as_ref().map_or(&[][..], |own| &own.layout.keys);
    let pairs = pair_keys(if targets.is_empty() { rankings } else { targets }, exclude, true);
    let (ours, theirs): (Vec<_>, Vec<_>) = match pairs.filter(|pairs| !pairs.is_empty()) {
        Some(pairs) => pairs.into_iter().unzip(),
        None => ((0..rankings.len()).collect(), Vec::new()),
    };
    let names = |keys: &[KeyColumn], parts: &[usize]| {
        parts.iter().filter_map(|&part| Some(keys.get(part)?.name.clone())).collect()
    };
    [
        (InputName::Predictions, names(rankings, &ours)),
        (InputName::Targets, names(targets, &ours)),
        (InputName::Exclude, names(exclude, &theirs)),
    ]
}
