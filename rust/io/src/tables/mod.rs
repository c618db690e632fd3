//! Every format as one thing: a table that yields batches of decoded columns, in parallel.

mod array_file;
mod arrow;
mod chunks;
mod delimited;
mod filter;
mod folders;
mod header;
mod ipc;
mod json;
mod json_cells;
mod memory;
mod parquet;
mod parquet_lists;
mod parquet_statistics;
mod part;
mod pickles;
mod schema;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod turns;

pub use arrow::decode_column;
pub use filter::comparable;
pub use memory::{ArrowData, Mapping};
pub use part::{Batch, Origin};
pub use schema::{ColumnInfo, DataKind, Header, Schema};
pub use table::{Data, Input, Table, find_parts};
pub use turns::Order;
