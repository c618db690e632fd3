//! The one driver: predictions in any layout, with their targets, into ranks or a tally.

mod align;
mod attributes;
mod cases;
mod describe;
mod exclusions;
mod id_rows;
mod lists;
mod log;
mod long;
mod matrix;
mod order;
mod plan;
mod repeats;
mod runs;
mod separators;
mod sink;
mod split;
mod vectors;
mod work;

use ranktally_core::embeddings::Items;
use ranktally_core::ids::Ids;
use ranktally_core::metrics::Tally;
use ranktally_core::{Error, Hint, Result, Runner, bail};

pub use align::{align, read_labels};
pub use describe::{Description, Inputs};
pub use id_rows::IdRows;
pub use log::{Log, LogColumns, LogRows};
pub use matrix::open_matrices;
use plan::{Plan, Tables};
pub use split::Group;
pub use vectors::{Vectors, open_vectors};
use work::Work;

use crate::join::DeferredChecks;
use crate::layout::Shape;
use crate::options::{InputName, MatrixKind, Options};
use crate::tables::{Input, Table};

/// More than any sequence of new findings can need.
const MAX_ATTEMPTS: usize = 16;

/// A table, or rows that are in the order of the cases.
pub enum Argument<T> {
    Table(Box<Input>),
    Rows(T),
}

pub struct Request<'a> {
    pub predictions: Input,
    /// `None` if they are among the predictions.
    pub targets: Option<Argument<IdRows<'a>>>,
    pub exclude: Option<Argument<IdRows<'a>>>,
    pub item_ids: Option<Argument<Ids<'a>>>,
    /// With these, the predictions are queries.
    pub items: Option<Items<'a>>,
    pub options: &'a Options,
    /// If there is one, cases are added to one like it instead of being kept.
    pub tally: Option<&'a Tally>,
}

/// Not to be trusted until its checks have passed.
#[derive(Default)]
pub struct Outcome {
    /// In no order. There is one unless the cases are grouped.
    pub groups: Vec<Group>,
    pub key_names: Vec<String>,
    pub inputs: Inputs,
    pub checks: DeferredChecks,
}

pub fn evaluate(request: Request<'_>, runner: &Runner<'_>) -> Result<Outcome> {
    let (options, tally) = (request.options, request.tally);
    let tables = Tables::open(request)?;
    let plan = || Plan::new(&tables, options);
    let first = plan().or_else(|_| tables.find_late_columns(runner).and_then(|()| plan()))?;
    let sample = first.sample(&tables);
    let mut current = plan()?;
    // The first rows only suggest how the cells are written. If later ones show otherwise, the
    // input is read again, so that the order of the rows cannot matter.
    for _ in 0..MAX_ATTEMPTS {
        let outcome = attempt(&Work::new(&tables, &current, options, tally, sample, runner));
        match &outcome {
            Err(error) if !error.is_bad_input() => return outcome,
            // The error is the one to report, whatever else is wrong further on.
            Err(_) => _ = tables.find_late_columns(runner),
            Ok(_) => {}
        }
        let revised = plan()?;
        if revised == current {
            return outcome
                .map(|outcome| Outcome { inputs: describe::inputs(&tables, &revised), ..outcome });
        }
        if let Some(stream) = tables.all().find(|table| table.is_stream()) {
            return Err(read_again(stream));
        }
        current = revised;
    }
    bail!("the input changed while it was being read")
}

fn read_again(stream: &Table) -> Error {
    let reason = "later rows are written otherwise than the first ones, and a stream cannot be \
                  read again; save it to a file";
    stream.blame(
        Error::value(reason)
            .hint(Hint::set("separator", "CHARACTER").because("if lists are the cause")),
    )
}

/// How the inputs would be read. No row is looked at.
pub fn describe(request: Request<'_>) -> Result<Inputs> {
    let options = request.options;
    let tables = Tables::open(request)?;
    Ok(describe::inputs(&tables, &Plan::new(&tables, options)?))
}

fn attempt(work: &Work<'_>) -> Result<Outcome> {
    let Work { tables, plan, options, .. } = work;
    let is_matrix = matches!(plan.layout.rankings.shape, Shape::Matrix { .. });
    if !is_matrix
        && (options.first_id != 0
            || tables.item_ids.is_some()
            || options.kind == Some(MatrixKind::Scores))
    {
        let reason = "a first id, item ids and the kind 'scores' describe a matrix of scores, but \
                      these predictions name their items; leave them out, or save a matrix as .npy";
        return Err(tables.predictions.blame(Error::value(reason)));
    }
    work.groups.expect_runs(&options.runs, &plan.rankings.attributes.labels, work.runner)?;
    let mut given = cases::Given::read(work)?;
    let collected = match plan.layout.rankings.shape {
        Shape::Matrix { .. } => matrix::rank(work, &given),
        Shape::Long(_) => long::rank(work, &given),
        Shape::List(_) | Shape::Wide(_) => lists::rank(work, &given),
    };
    let mut collected = collected.map_err(|error| {
        error.in_input(InputName::Predictions, tables.predictions.file.as_deref())
    })?;
    plan.check_marks(tables)?;
    let labels = std::mem::take(&mut given.labels);
    let key_names = given.name_cases(work, &mut collected);
    let groups = split::split(work, &labels, collected)?;
    Ok(Outcome { groups, key_names, checks: work.finish_checks(), inputs: Inputs::new() })
}
