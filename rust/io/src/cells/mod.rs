//! Turns the cells of one column, from any format, into ids and numbers.

mod builder;
mod column;
mod deferred;
mod digits;
mod printed;
mod records;
mod scalar;
mod spec;
mod syntax;
#[cfg(test)]
mod tests;

pub use builder::{Builder, could_be_list};
pub use column::Column;
pub use digits::{find_places, leading_integer};
pub use records::{Attached, RecordFields};
pub use scalar::{exact_float, number, whole_float};
pub use spec::{ColumnSpec, ColumnType};
pub use syntax::{ListSyntax, Marks, SEPARATORS};
