//! Gives each column its role. Names, declared types and the user's choices go in; no value does.
//!
//! Where only values could show that a reading is wrong, the layout holds the error to raise then.

mod arrays;
mod context;
mod labels;
mod pairing;
mod questions;
mod rankings;
mod roles;
mod targets;
#[cfg(test)]
mod tests;
mod vectors;

use ranktally_core::Result;

pub use arrays::matrix_array;
pub use labels::LabelPlace;
pub use pairing::{Pairing, key_names, pair_keys};
pub use rankings::{OrderColumn, RankingLayout, Shape};
pub use roles::{ArrayShape, Described, KeyColumn, RoleResolver};
pub use targets::{GradeQuestion, TargetIds, TargetLayout};
pub use vectors::{item_id_column, take_vectors};

use crate::options::{InputName, Options};

#[derive(Clone, Copy)]
pub enum TargetsIn<'a> {
    Predictions,
    Table(&'a Described<'a>),
    /// The caller has them, in the order of the rows.
    Memory,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub rankings: RankingLayout,
    /// If they are joined, their keys are in the order of the rankings' keys.
    pub targets: Option<TargetLayout>,
    pub pairing: Pairing,
    /// One for each of the call's labels.
    pub labels: Vec<LabelPlace>,
}

impl Layout {
    pub fn of(
        predictions: &Described<'_>,
        targets: TargetsIn<'_>,
        options: &Options,
    ) -> Result<Self> {
        let is_inline = matches!(targets, TargetsIn::Predictions);
        let theirs = match targets {
            TargetsIn::Table(table) => Some(table),
            _ => None,
        };
        let mut ours =
            RoleResolver::beside(predictions, theirs, InputName::Predictions, is_inline, options)?;
        let mut rankings = match predictions.arrays {
            _ if predictions.holds_queries => vectors::queries(&mut ours)?,
            [] => RankingLayout::of(&mut ours)?,
            shapes => arrays::rankings(&mut ours, shapes, options.kind)?,
        };
        let theirs = theirs.map(|table| {
            RoleResolver::beside(table, Some(predictions), InputName::Targets, false, options)
        });
        let theirs = theirs.transpose()?;
        let (mut targets, pairing) = match &theirs {
            Some(theirs) => {
                let mut targets = TargetLayout::of(theirs)?;
                let pairing = pairing::pair(&ours, &mut rankings, theirs, &mut targets)?;
                (Some(targets), pairing)
            }
            None if is_inline => (Some(TargetLayout::inline(&ours, &rankings)?), Pairing::Inline),
            None => (None, Pairing::ByRow),
        };
        if rankings.is_long() && pairing == Pairing::ByRow {
            return Err(ours.error(
                "a row for each item needs targets with keys, such as a table or a dict; they \
                 cannot be paired by row",
            ));
        }
        if !rankings.is_long() && pairing == Pairing::ByKey {
            // A key with two lists is an error anyway.
            rankings.constants.clear();
        }
        if rankings.weight.is_some() && targets.as_ref().is_some_and(|own| own.weight.is_some()) {
            return Err(ours.error("the predictions and the targets both have weights; name one"));
        }
        let theirs = theirs.as_ref().zip(targets.as_mut());
        let labels = labels::assign(&options.labels, (&ours, &mut rankings), theirs, pairing)?;
        Ok(Self { rankings, targets, pairing, labels })
    }
}
