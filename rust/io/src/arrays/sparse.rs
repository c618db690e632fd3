//! A matrix that `scipy.sparse.save_npz` wrote.

use ranktally_core::cases::Targets;
use ranktally_core::ids::Id;
use ranktally_core::{Error, MOST_CANDIDATES, Result, bail};

use super::stored::StoredArray;

/// Each row's columns as ids, with their values as gains.
pub struct SparseMatrix {
    pub rows: Targets<'static>,
    pub width: usize,
}

struct Entry {
    row: usize,
    column: usize,
    value: f64,
}

impl SparseMatrix {
    pub fn is_among(arrays: &[StoredArray]) -> bool {
        ["format", "shape", "data"].iter().all(|name| arrays.iter().any(|own| own.name == *name))
    }

    pub fn read(arrays: &[StoredArray]) -> Result<Self> {
        let [rows, width] = indices(arrays, "shape")?[..] else {
            bail!("a sparse matrix must have 2 dimensions");
        };
        if rows.max(width) > MOST_CANDIDATES {
            bail!("the sparse matrix has more than {MOST_CANDIDATES} rows or columns, the limit");
        }
        let mut entries = entries(arrays)?;
        if entries.iter().any(|entry| entry.row >= rows || entry.column >= width) {
            return Err(mismatch());
        }
        entries.sort_by_key(|entry| (entry.row, entry.column));
        let mut cells = entries.chunk_by(|a, b| (a.row, a.column) == (b.row, b.column)).peekable();
        let mut matrix = Targets::default();
        for row in 0..rows {
            while let Some(cell) = cells.next_if(|cell| cell[0].row == row) {
                let value: f64 = cell.iter().map(|entry| entry.value).sum();
                if value != 0.0 {
                    matrix.lists.ids.push(Id::Int(cell[0].column as i128));
                    matrix.gains.push(value);
                }
            }
            matrix.lists.end_row();
        }
        Ok(Self { rows: matrix, width })
    }
}

fn mismatch() -> Error {
    Error::damaged("the arrays of the sparse matrix do not fit together")
}

fn find<'a>(arrays: &'a [StoredArray], name: &str) -> Result<&'a StoredArray> {
    arrays.iter().find(|array| array.name == name).ok_or_else(mismatch)
}

fn numbers(arrays: &[StoredArray], name: &str) -> Result<Vec<f64>> {
    let array = find(arrays, name)?;
    array.numbers(&array.read_all()?, array.rows())
}

fn indices(arrays: &[StoredArray], name: &str) -> Result<Vec<usize>> {
    let index = |value: f64| if value >= 0.0 { Ok(value as usize) } else { Err(mismatch()) };
    numbers(arrays, name)?.into_iter().map(index).collect()
}

fn entries(arrays: &[StoredArray]) -> Result<Vec<Entry>> {
    let mut format = find(arrays, "format")?.read_all()?;
    format.retain(|&byte| byte != 0);
    let values = numbers(arrays, "data")?;
    // The row, or column, of each value of a compressed matrix.
    let expanded = || {
        let ends = indices(arrays, "indptr")?;
        if !ends.is_sorted() || ends.last() != Some(&values.len()) {
            return Err(mismatch());
        }
        let lines = ends.windows(2).enumerate();
        Ok(lines.flat_map(|(line, two)| std::iter::repeat_n(line, two[1] - two[0])).collect())
    };
    let (rows, columns): (Vec<_>, Vec<_>) = match &format[..] {
        b"csr" => (expanded()?, indices(arrays, "indices")?),
        b"csc" => (indices(arrays, "indices")?, expanded()?),
        b"coo" => (indices(arrays, "row")?, indices(arrays, "col")?),
        _ => bail!("only CSR, CSC and COO matrices can be read; save matrix.tocsr()"),
    };
    if rows.len() != values.len() || columns.len() != values.len() {
        return Err(mismatch());
    }
    let places = rows.into_iter().zip(columns);
    Ok(places.zip(values).map(|((row, column), value)| Entry { row, column, value }).collect())
}
