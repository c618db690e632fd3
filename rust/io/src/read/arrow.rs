//! Arrow arrays, from Parquet or from a table in memory, as columns of ids and numbers.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, downcast_integer_array, downcast_temporal_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use ranktally_core::ids::{Bounds, Ids, Lists};
use ranktally_core::{Error, Result, bail};

use super::{Batch, Origin};
use crate::cells::{Builder, Column, Field, Spelling, Want};

/// Decodes the columns at `positions`. The batch starts at row `first` of its table.
pub fn decode(
    arrays: &[ArrayRef],
    rows: usize,
    fields: &[Field],
    positions: &[usize],
    first: usize,
) -> Result<Batch> {
    let origin = Origin::Rows { first };
    let decode = |(field, &at): (&Field, &usize)| {
        decode_column(&arrays[at], field)
            .map_err(|error| field.blame(error).locate(|row| origin.place(row)))
    };
    let columns = fields.iter().zip(positions).map(decode).collect::<Result<_>>()?;
    Ok(Batch { rows, columns, first_row: 0, origin })
}

/// An error's case is its row.
pub fn decode_column(array: &ArrayRef, field: &Field) -> Result<Column> {
    let nested = Nested::of(array);
    if let Some(column) = plain_column(array, nested.as_ref(), field)? {
        return Ok(column);
    }
    let mut builder = Builder::new(field);
    let cells: Cells<'_> = match &nested {
        Some(_) if field.want == Want::Text => Box::new(|_, builder| builder.string_cell(b"[")),
        Some(_) if !field.is_list() => bail!("expected one value in each row, not a list"),
        Some(nested) => {
            if array.as_map_opt().is_some() {
                builder.start_map();
            }
            let elements = elements(&nested.values, &mut builder)?;
            Box::new(move |row, builder| {
                nested.range(row).try_for_each(|at| elements(at, builder))?;
                builder.end_list();
                Ok(())
            })
        }
        None => values(array.as_ref(), true)?,
    };
    let nulls = array.logical_nulls();
    for row in 0..array.len() {
        let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let pushed = if is_null { builder.empty_cell() } else { cells(row, &mut builder) };
        pushed.map_err(|error| error.in_case(row))?;
    }
    Ok(builder.finish())
}

/// A column of lists of any kind.
struct Nested {
    values: ArrayRef,
    ranges: Vec<Range<usize>>,
}

impl Nested {
    fn of(array: &ArrayRef) -> Option<Self> {
        fn between<T: ArrowNativeType>(offsets: &[T]) -> Vec<Range<usize>> {
            offsets.windows(2).map(|two| two[0].as_usize()..two[1].as_usize()).collect()
        }
        fn sized<T: ArrowNativeType>(offsets: &[T], sizes: &[T]) -> Vec<Range<usize>> {
            offsets
                .iter()
                .zip(sizes)
                .map(|(start, size)| start.as_usize()..start.as_usize() + size.as_usize())
                .collect()
        }
        let (values, ranges) = if let Some(lists) = array.as_list_opt::<i32>() {
            (lists.values().clone(), between(lists.value_offsets()))
        } else if let Some(lists) = array.as_list_opt::<i64>() {
            (lists.values().clone(), between(lists.value_offsets()))
        } else if let Some(lists) = array.as_list_view_opt::<i32>() {
            (lists.values().clone(), sized(lists.value_offsets(), lists.value_sizes()))
        } else if let Some(lists) = array.as_list_view_opt::<i64>() {
            (lists.values().clone(), sized(lists.value_offsets(), lists.value_sizes()))
        } else if let Some(lists) = array.as_fixed_size_list_opt() {
            let width = lists.value_length() as usize;
            (
                lists.values().clone(),
                (0..lists.len()).map(|row| row * width..(row + 1) * width).collect(),
            )
        } else {
            let maps = array.as_map_opt()?;
            (std::sync::Arc::new(maps.entries().clone()) as ArrayRef, between(maps.value_offsets()))
        };
        Some(Self { values, ranges })
    }

    fn range(&self, row: usize) -> Range<usize> {
        self.ranges[row].clone()
    }
}

/// The tuned path: numbers and lists of strings with no nulls are copied in bulk.
fn plain_column(
    array: &ArrayRef,
    nested: Option<&Nested>,
    field: &Field,
) -> Result<Option<Column>> {
    let (mut values, mut bounds) = (array.clone(), Bounds::Even { rows: array.len(), width: 1 });
    if let Some(Nested { values: all, ranges }) = nested {
        let gapless = ranges.windows(2).all(|two| two[0].end == two[1].start);
        let Some((first, last)) =
            ranges.first().zip(ranges.last()).filter(|_| gapless && field.is_list())
        else {
            return Ok(None);
        };
        (values, bounds) = (all.slice(first.start, last.end - first.start), Bounds::default());
        ranges.iter().for_each(|range| bounds.push(range.end - first.start));
    }
    if array.null_count() > 0 || values.null_count() > 0 {
        return Ok(None);
    }
    if nested.is_none() || field.want != Want::Ranking {
        return Ok(plain_numbers(&values, bounds, nested.is_some(), field));
    }
    fn each_string<T: ArrowNativeType>(
        builder: &mut Builder<'_>,
        offsets: &[T],
        bytes: &[u8],
    ) -> Result<()> {
        let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        let parts =
            offsets.windows(2).map(|two| two[0].as_usize() - first..two[1].as_usize() - first);
        builder.parts(&bytes[first..last], parts, Builder::string)
    }
    let mut builder = Builder::new(field);
    if let Some(strings) = values.as_string_opt::<i32>() {
        each_string(&mut builder, strings.value_offsets(), strings.value_data())?;
    } else if let Some(strings) = values.as_string_opt::<i64>() {
        each_string(&mut builder, strings.value_offsets(), strings.value_data())?;
    } else if let Some(strings) = values.as_string_view_opt() {
        // A view is a length of four bytes, and then up to twelve of the string itself.
        if strings.lengths().all(|length| length <= 12) {
            let parts = strings
                .lengths()
                .enumerate()
                .map(|(at, length)| 16 * at + 4..16 * at + 4 + length as usize);
            builder.parts(strings.views().inner(), parts, Builder::string)?;
        } else {
            strings.bytes_iter().try_for_each(|text| builder.string(text))?;
        }
    } else {
        return Ok(plain_numbers(&values, bounds, true, field));
    }
    builder.declare_strings();
    Ok(Some(Column::new(Lists { ids: builder.finish().lists.ids, bounds }, Vec::new())))
}

fn plain_numbers(
    values: &ArrayRef,
    bounds: Bounds,
    is_nested: bool,
    field: &Field,
) -> Option<Column> {
    fn all<T: ArrowPrimitiveType, U: From<T::Native>>(array: &ArrayRef) -> Option<Vec<U>> {
        Some(array.as_primitive_opt::<T>()?.values().iter().map(|&value| value.into()).collect())
    }
    let integers = || {
        all::<Int64Type, i64>(values)
            .or_else(|| all::<Int32Type, _>(values))
            .or_else(|| all::<UInt32Type, _>(values))
    };
    if matches!(field.want, Want::Number | Want::Numbers) {
        let whole =
            || integers().filter(|all| all.iter().all(|value| value.unsigned_abs() <= 1 << 53));
        let floats = all::<Float64Type, f64>(values).or_else(|| all::<Float32Type, _>(values));
        let numbers =
            floats.or_else(|| Some(whole()?.into_iter().map(|value| value as f64).collect()))?;
        return Some(Column::new(Lists { ids: Ids::default(), bounds }, numbers));
    }
    let mut ids = integers()
        .map(Ids::signed)
        .or_else(|| all::<UInt64Type, u64>(values).map(Ids::unsigned))?;
    if field.spelling == Spelling::Number {
        ids.types = Default::default();
    }
    let lists = Lists { ids, bounds };
    let is_padded_set = field.want == Want::Set && is_nested;
    let lists =
        if is_padded_set { ranktally_core::cases::Targets::padded(lists).lists } else { lists };
    Some(Column::new(lists, Vec::new()))
}

/// Pushes the value at an index.
type Cells<'a> = Box<dyn Fn(usize, &mut Builder<'_>) -> Result<()> + 'a>;

/// The elements of a list: ids, or ids with their scores.
fn elements<'a>(array: &'a ArrayRef, builder: &mut Builder<'_>) -> Result<Cells<'a>> {
    let nulls = array.logical_nulls();
    let is_null = move |at| nulls.as_ref().is_some_and(|nulls| nulls.is_null(at));
    let (ids, scores, pairs) = if let Some(records) = array.as_struct_opt() {
        let (id, score) = builder.pair_order(&records.column_names())?;
        (
            elements(records.column(id), builder)?,
            score.map(|score| records.column(score).clone()),
            None,
        )
    } else if let Some(pairs) = Nested::of(array) {
        let values = inner_values(array).filter(|values| !values.data_type().is_nested());
        let values = values.filter(|_| {
            pairs.ranges.iter().enumerate().all(|(at, range)| range.len() == 2 || is_null(at))
        });
        let values = values
            .ok_or_else(|| Error::value("a list holds ids, or pairs of an id and a score"))?;
        (elements(values, builder)?, Some(pairs.values), Some(pairs.ranges))
    } else {
        (values(array.as_ref(), false)?, None, None)
    };
    if builder.field.want == Want::Numbers && scores.is_some() {
        bail!("expected a list of numbers, not of pairs");
    }
    let scores = match (scores, &pairs) {
        // The ids among pairs need not be numbers that a score could be.
        (Some(scores), Some(_)) if !scores.data_type().is_floating() => None,
        (scores, _) => scores
            .map(|scores| decode_column(&scores, &Field::new("", Want::Number, Spelling::Auto)))
            .transpose()
            .map_err(|error| error.locate(|_| "a score".into()))?,
    };
    Ok(Box::new(move |at, builder| {
        if is_null(at) {
            builder.null();
            return Ok(());
        }
        let (id, score) =
            pairs.as_ref().map_or((at, at), |pairs| (pairs[at].start, pairs[at].start + 1));
        ids(id, builder)?;
        scores.iter().for_each(|scores| builder.attach(scores.numbers[score]));
        Ok(())
    }))
}

fn inner_values(array: &ArrayRef) -> Option<&ArrayRef> {
    let list = array.as_list_opt::<i32>().map(|lists| lists.values());
    list.or(array.as_list_opt::<i64>().map(|lists| lists.values()))
        .or(array.as_fixed_size_list_opt().map(|lists| lists.values()))
}

/// Plain values that are not null. If `whole`, each is a whole cell, and ends its row.
fn values(array: &dyn Array, whole: bool) -> Result<Cells<'_>> {
    macro_rules! each {
        (|$at:ident, $builder:ident| $push:expr) => {
            Box::new(move |$at, $builder| {
                $push?;
                if whole {
                    $builder.end_value();
                }
                Ok(())
            })
        };
    }
    macro_rules! floats {
        ($kind:ty, $digits:expr) => {{
            let floats = array.as_primitive::<$kind>();
            Box::new(move |at, builder| {
                let value = f64::from(floats.value(at));
                if whole && value.is_nan() {
                    return builder.empty_cell();
                }
                builder.float(value, $digits)?;
                whole.then(|| builder.end_value());
                Ok(())
            })
        }};
    }
    macro_rules! strings {
        ($strings:expr) => {{
            let strings = $strings;
            Box::new(move |at, builder| {
                let text: &[u8] = strings.value(at).as_ref();
                if whole { builder.string_cell(text) } else { builder.string(text) }
            })
        }};
    }
    Ok(match array.data_type() {
        DataType::Null => Box::new(|_, _| Ok(())),
        DataType::Boolean => each!(|at, builder| builder.boolean(array.as_boolean().value(at))),
        DataType::Float64 => floats!(Float64Type, f64::MANTISSA_DIGITS),
        DataType::Float32 => floats!(Float32Type, f32::MANTISSA_DIGITS),
        DataType::Float16 => floats!(Float16Type, 11),
        DataType::Utf8 => strings!(array.as_string::<i32>()),
        DataType::LargeUtf8 => strings!(array.as_string::<i64>()),
        DataType::Utf8View => strings!(array.as_string_view()),
        DataType::Binary => strings!(array.as_binary::<i32>()),
        DataType::LargeBinary => strings!(array.as_binary::<i64>()),
        DataType::BinaryView => strings!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => strings!(array.as_fixed_size_binary()),
        DataType::Decimal128(_, scale) => {
            let (decimals, scale) = (array.as_primitive::<Decimal128Type>(), *scale);
            each!(|at, builder| builder.decimal(decimals.value(at), scale))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = if dictionary.values().is_empty() {
                Vec::new()
            } else {
                dictionary.normalized_keys()
            };
            let entries = values(dictionary.values().as_ref(), whole)?;
            Box::new(move |at, builder| entries(keys[at], builder))
        }
        kind if kind.is_integer() => downcast_integer_array!(
            array => each!(|at, builder| builder.int(array.value(at).into())),
            _ => unreachable!("the type is an integer"),
        ),
        kind => downcast_temporal_array!(
            array => each!(|at, builder| builder.int(array.value(at).into())),
            _ if kind.is_nested() && whole => Box::new(|_, builder| match builder.field.want {
                Want::Text => builder.string_cell(b"["),
                _ => bail!("expected ids or a list of them, not a struct"),
            }),
            _ => return Err(Error::wrong_type(format!("values of type {kind} are neither ids nor numbers"))),
        ),
    })
}
