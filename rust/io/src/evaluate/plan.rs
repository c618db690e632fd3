//! The opened inputs, and which of their columns are read as what.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ranktally_core::embeddings::Items;
use ranktally_core::ids::Ids;
use ranktally_core::{Error, Hint, Result, Runner};

use super::attributes::AttributeColumns;
use super::{Argument, IdRows, Request};
use crate::arrays::Element;
use crate::cells::{ColumnSpec, ColumnType, ListSyntax, Marks};
use crate::columns::Role;
use crate::join::TargetColumns;
use crate::layout::{
    ArrayShape, Described, KeyColumn, Layout, Pairing, RoleResolver, Shape, TargetIds,
    TargetLayout, TargetsIn,
};
use crate::options::{Format, InputName, Options};
use crate::tables::{DataKind, Schema, Table};

pub enum Opened<T> {
    Table(Box<Table>),
    Rows(T),
}

impl<T> Opened<T> {
    fn of(
        name: InputName,
        argument: Option<Argument<T>>,
        options: &Options,
    ) -> Result<Option<Self>> {
        Ok(match argument {
            Some(Argument::Table(input)) => {
                Some(Self::Table(Box::new(Table::open(name, *input, options)?)))
            }
            Some(Argument::Rows(rows)) => Some(Self::Rows(rows)),
            None => None,
        })
    }
}

pub fn table_of<T>(opened: &Option<Opened<T>>) -> Option<&Table> {
    if let Some(Opened::Table(table)) = opened { Some(table) } else { None }
}

pub struct Tables<'a> {
    pub predictions: Table,
    pub targets: Option<Opened<IdRows<'a>>>,
    pub exclude: Option<Opened<IdRows<'a>>>,
    pub item_ids: Option<Opened<Ids<'a>>>,
    pub items: Option<Items<'a>>,
    /// Known once the ids of a matrix's columns have been read.
    pub item_ids_have_separators: AtomicBool,
}

impl<'a> Tables<'a> {
    pub fn open(request: Request<'a>) -> Result<Self> {
        let options = request.options;
        let predictions = Table::open(InputName::Predictions, request.predictions, options)?;
        if predictions.sparse_width.is_some() {
            let reason = "a sparse matrix can hold targets or exclusions, but not predictions; \
                          save dense scores, or ranked lists";
            return Err(predictions.blame(Error::value(reason)));
        }
        Ok(Self {
            predictions,
            targets: Opened::of(InputName::Targets, request.targets, options)?,
            exclude: Opened::of(InputName::Exclude, request.exclude, options)?,
            item_ids: Opened::of(InputName::ItemIds, request.item_ids, options)?,
            items: request.items,
            item_ids_have_separators: AtomicBool::default(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Table> {
        [
            Some(&self.predictions),
            table_of(&self.targets),
            table_of(&self.exclude),
            table_of(&self.item_ids),
        ]
        .into_iter()
        .flatten()
    }

    /// The table that the targets are in, if they are in one.
    pub fn of_targets(&self) -> Option<&Table> {
        if self.targets.is_none() { Some(&self.predictions) } else { table_of(&self.targets) }
    }

    pub fn find_late_columns(&self, runner: &Runner<'_>) -> Result<()> {
        self.all().try_for_each(|table| table.find_late_columns(runner))
    }
}

/// Makes the specs of one table's columns.
pub struct Columns<'a> {
    table: &'a Table,
    shapes: Vec<ArrayShape>,
    schema: Schema,
    options: &'a Options,
}

impl<'a> Columns<'a> {
    pub fn new(table: &'a Table, options: &'a Options) -> Self {
        let arrays = table.arrays.first().map_or(&[][..], |(_, arrays)| arrays);
        let shape = |array: &crate::arrays::StoredArray| ArrayShape {
            name: array.name.clone(),
            shape: array.shape.clone(),
            is_float: !matches!(array.element, Element::Number(dtype) if !dtype.is_float()),
        };
        Self { table, shapes: arrays.iter().map(shape).collect(), schema: table.schema(), options }
    }

    pub fn described(&self) -> Described<'_> {
        Described {
            schema: self.schema.clone(),
            file: self.table.file.as_deref(),
            named: &self.table.options.columns,
            conditions: &self.table.options.conditions,
            arrays: &self.shapes,
            holds_queries: false,
        }
    }

    fn spec(&self, name: &str, kind: ColumnType) -> Result<ColumnSpec> {
        let mut spec = self.table.spec(&self.schema, name, kind, self.options.spelling)?;
        if spec.is_list() {
            spec.syntax = ListSyntax::of(self.table.marks(name), self.table.options.separator);
        }
        if spec.is_numeric() {
            spec.syntax = ListSyntax { strings_are_lists: true, ..ListSyntax::default() };
        }
        Ok(spec)
    }

    fn specs<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        kind: ColumnType,
    ) -> Result<Vec<ColumnSpec>> {
        names.into_iter().map(|name| self.spec(name, kind)).collect()
    }

    fn categories(&self, names: &[String]) -> Result<Vec<ColumnSpec>> {
        names.iter().map(|name| Ok(self.spec(name, ColumnType::Label)?.into_category())).collect()
    }

    fn keys(&self, keys: &[KeyColumn], must_be_filled: bool) -> Result<Vec<ColumnSpec>> {
        // Anonymous sessions have no user.
        let has_session = keys.iter().any(|key| key.role == Role::Session);
        let spec = |key: &KeyColumn| {
            let may_be_empty = !must_be_filled || key.role == Role::User && has_session;
            self.spec(&key.name, if may_be_empty { ColumnType::Id } else { ColumnType::Key })
        };
        keys.iter().map(spec).collect()
    }

    /// Cells of targets or exclusions. Their words have the separator of the predictions.
    fn set(&self, name: &str, is_target: bool, words: Words) -> Result<ColumnSpec> {
        let mut spec = self.spec(name, ColumnType::Set)?;
        let is_declared_list = matches!(self.table.format(), Some(Format::Lines | Format::Lists));
        if let Words::LikePredictions(syntax) = words
            && !spec.syntax.is_given
            && !is_declared_list
        {
            spec.syntax.separator = syntax.separator;
        }
        spec.syntax.strings_are_lists = !is_target || spec.syntax.is_given || self.is_printed(name);
        Ok(spec)
    }

    fn is_printed(&self, name: &str) -> bool {
        self.schema.locate(name).is_ok_and(|(at, _)| self.schema.columns()[at].is_printed)
    }

    /// A column of items has one in each cell, unless they are printed lists or the user has
    /// given a separator.
    fn has_item_lists(&self, name: &str, words: Words) -> bool {
        let is_given = matches!(words, Words::LikePredictions(syntax) if syntax.is_given);
        is_given
            || self.table.options.separator.is_some()
            || self.table.marks(name).contains(Marks::PRINTED_LIST)
            || self.is_printed(name)
    }

    pub fn targets(
        &self,
        layout: &TargetLayout,
        is_joined: bool,
        words: Words,
    ) -> Result<TargetColumns> {
        let is_target = self.table.input != InputName::Exclude;
        let ids = match &layout.ids {
            TargetIds::Cells(name) | TargetIds::Items(name)
                if self.table.input == InputName::ItemIds =>
            {
                Some(self.spec(name, ColumnType::Id)?)
            }
            TargetIds::Items(name) if !self.has_item_lists(name, words) => {
                Some(self.spec(name, ColumnType::Id)?)
            }
            TargetIds::Cells(name) | TargetIds::Items(name) => {
                Some(ColumnSpec { ids_only: layout.ids_only, ..self.set(name, is_target, words)? })
            }
            TargetIds::Predicted => None,
        };
        let gain = |name: &String| {
            let (root, path) = self.schema.locate(name)?;
            let has_lists = !path.is_empty()
                || matches!(self.schema.columns()[root].kind, DataKind::Text | DataKind::List);
            let is_per_row =
                matches!(&layout.ids, TargetIds::Items(name) if !self.has_item_lists(name, words));
            self.spec(
                name,
                if has_lists && !is_per_row { ColumnType::Numbers } else { ColumnType::Number },
            )
        };
        let constants = layout.constants.iter().filter(|_| is_joined);
        Ok(TargetColumns {
            keys: [self.keys(&layout.keys, is_joined)?, self.categories(&layout.shared)?].concat(),
            ids,
            gain: layout.gain.as_ref().map(gain).transpose()?,
            exclude: layout
                .exclude
                .as_ref()
                .map(|name| self.set(name, false, words))
                .transpose()?,
            weight: self.specs(&layout.weight, ColumnType::Number)?.pop(),
            constants: self.specs(constants, ColumnType::Label)?,
            labels: self.categories(&layout.labels)?,
            row_number: self
                .specs(layout.row_number.iter().filter(|_| !is_joined), ColumnType::Label)?
                .pop(),
        })
    }

    /// For exclusions or item ids.
    pub fn side_input(&self, words: Words) -> Result<SideInput> {
        let layout = TargetLayout::of_ids(&RoleResolver::new(
            &self.described(),
            self.table.input,
            false,
            self.options,
        )?)?;
        let is_keyed = !layout.keys.is_empty();
        Ok(SideInput { columns: self.targets(&layout, is_keyed, words)?, layout })
    }
}

/// What stands between the words in a cell of targets or exclusions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Words {
    LikePredictions(ListSyntax),
    /// Whatever the column itself has, as every item is known and none has a separator in it.
    Own,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SideInput {
    pub layout: TargetLayout,
    pub columns: TargetColumns,
}

/// The columns that the rankings are read from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RankingColumns {
    pub keys: Vec<ColumnSpec>,
    /// One column, several of a wide layout, or none if the items have no ids.
    pub items: Vec<ColumnSpec>,
    pub order: Vec<ColumnSpec>,
    pub constants: Vec<ColumnSpec>,
    pub row_number: Option<ColumnSpec>,
    pub attributes: AttributeColumns,
}

/// Two equal plans read the inputs alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub layout: Layout,
    pub rankings: RankingColumns,
    pub targets: Option<TargetColumns>,
    pub exclude: Option<SideInput>,
    pub item_ids: Option<SideInput>,
    backslash_escapes: Vec<bool>,
}

/// What the first rows suggest. It can save work, but never changes a result.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub has_long_list: bool,
}

impl Plan {
    pub fn new(tables: &Tables<'_>, options: &Options) -> Result<Self> {
        let ours = Columns::new(&tables.predictions, options);
        let theirs = table_of(&tables.targets).map(|table| Columns::new(table, options));
        let described = theirs.as_ref().map(Columns::described);
        let targets_in = match (&described, &tables.targets) {
            (Some(table), _) => TargetsIn::Table(table),
            (None, Some(_)) => TargetsIn::Memory,
            (None, None) => TargetsIn::Predictions,
        };
        let predictions = Described { holds_queries: tables.items.is_some(), ..ours.described() };
        let layout = Layout::of(&predictions, targets_in, options)?;
        let mut rankings = ranking_columns(&ours, &layout)?;
        let words = match &layout.rankings.shape {
            Shape::Matrix { .. } if !tables.item_ids_have_separators.load(Relaxed) => Words::Own,
            _ => Words::LikePredictions(
                rankings.items.first().map(|spec| spec.syntax).unwrap_or_default(),
            ),
        };
        let column = layout.rankings.exclude.as_ref();
        rankings.attributes.exclude =
            column.map(|name| ours.set(name, false, words)).transpose()?;
        let targets = layout.targets.as_ref().map(|own| {
            theirs.as_ref().unwrap_or(&ours).targets(own, layout.pairing == Pairing::ByKey, words)
        });
        let mut targets = targets.transpose()?;
        if let Some(gain) = targets.as_mut().and_then(|own| {
            own.gain.as_mut().filter(|_| own.ids.is_none() && layout.rankings.is_long())
        }) {
            gain.kind = ColumnType::Number;
        }
        let side = |table: Option<&Table>| {
            table.map(|table| Columns::new(table, options).side_input(words)).transpose()
        };
        let exclude = side(table_of(&tables.exclude))?;
        let in_targets = targets.as_ref().is_some_and(|own| own.exclude.is_some());
        if [tables.exclude.is_some(), column.is_some(), in_targets].iter().filter(|&&is| is).count()
            > 1
        {
            return Err(Error::value(
                "give exclusions once: as one column, or as an argument, not both",
            ));
        }
        Ok(Self {
            layout,
            rankings,
            targets,
            exclude,
            item_ids: side(table_of(&tables.item_ids))?,
            backslash_escapes: tables.all().map(Table::has_backslash_escapes).collect(),
        })
    }

    /// Each table with the columns that are read from it.
    pub fn columns<'t>(&self, tables: &'t Tables<'_>) -> Vec<(&'t Table, Vec<ColumnSpec>)> {
        let RankingColumns { items, order, attributes, .. } = &self.rankings;
        let sides = [
            (tables.of_targets(), self.targets.as_ref()),
            (table_of(&tables.exclude), self.exclude.as_ref().map(|side| &side.columns)),
        ];
        let sides = sides.into_iter().filter_map(|(table, columns)| Some((table?, columns?.all())));
        [(&tables.predictions, [items, order, attributes.exclude.as_slice()].concat())]
            .into_iter()
            .chain(sides)
            .collect()
    }

    /// Reads the first rows of each column of lists, for the next plan to start from.
    pub fn sample(&self, tables: &Tables<'_>) -> Sample {
        let mut sample = Sample::default();
        for (table, mut specs) in self.columns(tables) {
            let has_items = table.input != InputName::Predictions;
            specs.retain(|spec| {
                matches!(spec.kind, ColumnType::Ranking | ColumnType::Set)
                    || has_items && spec.kind == ColumnType::Id
            });
            // Any error is met again when the rows are read.
            let batch = if specs.is_empty() { None } else { table.sample(&specs).ok().flatten() };
            if let Some(lists) = batch
                .iter()
                .flat_map(|batch| &batch.columns)
                .next()
                .filter(|_| specs[0].kind == ColumnType::Ranking)
            {
                sample.has_long_list = lists.lists.bounds.longest() > 1;
            }
        }
        sample
    }

    /// Refuses columns whose cells contradict each other, and targets that may be titles.
    pub fn check_marks(&self, tables: &Tables<'_>) -> Result<()> {
        for (table, specs) in self.columns(tables) {
            for spec in specs {
                let marks = table.marks(&spec.name);
                marks.check().map_err(|error| table.blame(error.in_column(&spec.name)))?;
                if spec.kind == ColumnType::Set
                    && marks.contains(Marks::SPACE)
                    && self.guessed_separator() == Some(b' ')
                    && !spec.syntax.is_given
                    && !matches!(table.format(), Some(Format::Lines | Format::Lists))
                {
                    return Err(tables
                        .predictions
                        .blame(could_be_title(b' ', &format!("'{}'", spec.name))));
                }
            }
        }
        Ok(())
    }

    /// The separator between predicted words, unless the user gave it.
    pub fn guessed_separator(&self) -> Option<u8> {
        self.rankings
            .items
            .first()
            .filter(|spec| !spec.syntax.is_given)
            .and_then(|spec| spec.syntax.separator)
    }
}

pub fn could_be_title(separator: u8, holder: &str) -> Error {
    let separator = char::from(separator).to_string();
    Error::value(format!(
        "{separator:?} could stand between the predicted ids, or within them: {holder} has it too"
    ))
    .hint(Hint::set("separator", separator.as_str()).because("if the cells are lists"))
    .hint(Hint::set("separator", "\t").because("if ids have it, as titles do"))
}

fn ranking_columns(columns: &Columns<'_>, layout: &Layout) -> Result<RankingColumns> {
    let own = &layout.rankings;
    let mut items = match &own.shape {
        Shape::List(name) => columns.specs([name], ColumnType::Ranking)?,
        Shape::Wide(names) => columns.specs(names, ColumnType::Id)?,
        Shape::Long(name) => columns.specs(name, ColumnType::Id)?,
        Shape::Matrix { item_ids, .. } => columns.specs(item_ids, ColumnType::Id)?,
    };
    // A list that is named as its own order has the numbers in its pairs.
    let beside = own
        .order
        .iter()
        .map(|order| &order.name)
        .filter(|&name| items.iter().all(|spec| spec.name != *name));
    let has_lists = matches!(own.shape, Shape::List(_));
    let order =
        columns.specs(beside, if has_lists { ColumnType::Numbers } else { ColumnType::Number })?;
    for spec in &mut items {
        spec.ids_only = own.ids_only || own.is_order_named && !order.is_empty();
    }
    let keys = columns.keys(&own.keys, layout.pairing == Pairing::ByKey || own.is_long())?;
    Ok(RankingColumns {
        keys: [keys, columns.categories(&own.shared)?].concat(),
        attributes: AttributeColumns {
            labels: columns.categories(&own.labels)?,
            weight: columns.specs(&own.weight, ColumnType::Number)?.pop(),
            exclude: None,
        },
        items,
        order,
        constants: columns.specs(&own.constants, ColumnType::Label)?,
        row_number: columns
            .specs(
                own.row_number.iter().filter(|_| layout.pairing == Pairing::ByRow),
                ColumnType::Label,
            )?
            .pop(),
    })
}
