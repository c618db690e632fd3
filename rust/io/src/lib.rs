//! Reads users' files and tables, and ranks what they hold through `ranktally-core`.
//!
//! The modules are listed in the order of their layers: each uses only those before it.

pub mod columns;

pub mod options;

pub mod source;

pub mod cells;

pub mod arrays;

pub mod tables;

pub mod layout;

pub mod join;

pub mod evaluate;

pub mod write;
