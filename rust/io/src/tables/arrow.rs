//! Arrow arrays, from Parquet or from a table in memory, as columns of ids and numbers.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, OffsetSizeTrait, downcast_integer_array,
    downcast_temporal_array, make_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::DataType;
use arrow_select::filter::FilterBuilder;
use ranktally_core::cases::Targets;
use ranktally_core::ids::{Bounds, Id, Ids, Lists};
use ranktally_core::{Error, Result, bail};

use super::filter::passing_rows;
use super::part::{Batch, Origin, Selection};
use super::schema::{ColumnInfo, DataKind, Schema};
use crate::cells::{
    Attached, Builder, Column, ColumnSpec, ColumnType, RecordFields, could_be_list,
};
use crate::columns::{listed, normalized};
use crate::options::Spelling;

pub fn schema_of(schema: &arrow_schema::Schema) -> Schema {
    Schema::new(schema.fields().iter().map(|field| ColumnInfo {
        is_printed: field.metadata().contains_key("ranktally.printed"),
        ..ColumnInfo::new(field.name(), kind_of(field.data_type()))
    }))
}

fn kind_of(kind: &DataType) -> DataKind {
    match kind {
        DataType::Dictionary(_, values) => kind_of(values),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DataKind::Text,
        DataType::Struct(_) => DataKind::Record,
        _ if kind.is_nested() => DataKind::List,
        _ if kind.is_numeric() => DataKind::Number,
        _ if kind.is_temporal() => DataKind::Time,
        _ => DataKind::Other,
    }
}

/// The distinct columns to read, and where each of `wanted` is among them.
pub fn projection(wanted: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let mut columns = wanted.to_vec();
    columns.sort_unstable();
    columns.dedup();
    let positions = wanted.iter().map(|at| columns.partition_point(|own| own < at)).collect();
    (columns, positions)
}

/// Decodes the rows that pass the filter. `positions` are those of [`Selection::all_specs`], and
/// the arrays start at row `first` of their table.
pub fn decode(
    arrays: &[ArrayRef],
    rows: usize,
    selection: &Selection,
    positions: &[usize],
    first: usize,
) -> Result<Batch> {
    let Selection { specs, filter } = selection;
    let (own, tested) = positions.split_at(specs.len());
    let at = |positions: &[usize]| Vec::from_iter(positions.iter().map(|&at| arrays[at].clone()));
    let all = Origin::Rows { first };
    let mut mask = Vec::new();
    if !filter.is_empty() {
        mask = filter.mask(&decode_columns(&at(tested), &filter.specs, &all)?, rows)?;
    }
    if !mask.contains(&false) {
        return Ok(Batch::new(rows, decode_columns(&at(own), specs, &all)?, all));
    }
    let kept = passing_rows(&mask);
    let predicate = FilterBuilder::new(&mask.into()).optimize().build();
    let arrays = own.iter().map(|&at| predicate.filter(&arrays[at]).map_err(Error::value));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let origin = Origin::SomeRows { first, rows: kept.into() };
    Ok(Batch::new(predicate.count(), decode_columns(&arrays, specs, &origin)?, origin))
}

fn decode_columns(
    arrays: &[ArrayRef],
    specs: &[ColumnSpec],
    origin: &Origin,
) -> Result<Vec<Column>> {
    let decode = |(array, spec): (&ArrayRef, &ColumnSpec)| {
        decode_column(array, spec)
            .map_err(|error| error.in_column(&spec.name).locate(|row| origin.place(row)))
    };
    arrays.iter().zip(specs).map(decode).collect()
}

/// Follows `path` through structs. What is left of it is a field of a list's elements.
fn descend<'p>(array: &ArrayRef, path: &'p [String]) -> Result<(ArrayRef, Option<&'p str>)> {
    let (Some((name, deeper)), Some(records)) = (path.split_first(), array.as_struct_opt()) else {
        return Ok((array.clone(), path.last().map(String::as_str)));
    };
    let names = records.column_names();
    let Some(at) = names.iter().position(|own| normalized(own) == normalized(name)) else {
        bail!("there is no field '{name}'; the fields are {}", listed(&names));
    };
    let mut field = records.column(at).clone();
    if records.null_count() > 0 && !field.data_type().is_null() {
        let nulls = NullBuffer::union(records.nulls(), field.nulls());
        field =
            make_array(field.to_data().into_builder().nulls(nulls).build().map_err(Error::value)?);
    }
    descend(&field, deeper)
}

/// An error's case is its row.
pub fn decode_column(array: &ArrayRef, spec: &ColumnSpec) -> Result<Column> {
    let (array, field) = descend(array, &spec.path)?;
    if spec.kind == ColumnType::Raw {
        return Ok(Column { raw: Some(array), ..Column::default() });
    }
    if spec.is_category && field.is_none() {
        return decode_category(&array, spec);
    }
    decode_cells(&array, field, spec)
}

/// Decodes each distinct value once.
fn decode_category(array: &ArrayRef, spec: &ColumnSpec) -> Result<Column> {
    let cast =
        |array: &ArrayRef, kind: &DataType| arrow_cast::cast(array, kind).map_err(Error::value);
    let mut array = array.clone();
    if array.data_type().is_temporal() && !matches!(array.data_type(), DataType::Duration(_)) {
        let keys = Box::new(DataType::UInt32);
        array = cast(&array, &DataType::Dictionary(keys, Box::new(array.data_type().clone())))?;
    }
    let Some(dictionary) = array.as_any_dictionary_opt() else {
        return decode_cells(&array, None, spec);
    };
    let mut values = dictionary.values().clone();
    // The batches of a column share its dictionary, which may be far longer than one of them.
    if values.len() > array.len() {
        return decode_category(&cast(&array, values.data_type())?, spec);
    }
    if let DataType::Timestamp(unit, Some(_)) = values.data_type() {
        values = cast(&values, &DataType::Timestamp(*unit, None))?;
    }
    if values.data_type().is_temporal() {
        values = cast(&values, &DataType::Utf8)?;
    }
    let mut column = decode_cells(&values, None, spec).map_err(|error| error.locate(|_| None))?;
    let keys = if values.is_empty() { vec![0; array.len()] } else { dictionary.normalized_keys() };
    let mut codes: Vec<_> = keys.into_iter().map(|key| key as u32).collect();
    if array.null_count() > 0 {
        column.lists.ids.push(Id::Text(b""));
        let nulls = (0..array.len()).filter(|&row| array.is_null(row));
        nulls.for_each(|row| codes[row] = values.len() as u32);
    }
    Ok(Column { codes: Some(codes), ..column })
}

fn decode_cells(array: &ArrayRef, field: Option<&str>, spec: &ColumnSpec) -> Result<Column> {
    let nested = Nested::of(array)?;
    if let Some(column) = plain_column(array, nested.as_ref(), spec)? {
        return Ok(column);
    }
    let mut builder = Builder::new(spec);
    builder.field = field;
    if spec.syntax.strings_are_lists && array.data_type().is_string() {
        builder.defer_if_allowed();
    }
    let cells: Cells<'_> = match &nested {
        Some(_) if !spec.is_list() => bail!("expected one value in each row, not a list"),
        Some(nested) => {
            let is_map = array.as_map_opt().is_some();
            let elements = elements(&nested.values, is_map, &mut builder)?;
            Box::new(move |row, builder| {
                nested.ranges[row].clone().try_for_each(|at| elements(at, builder))?;
                if is_map {
                    builder.end_map()
                } else {
                    builder.end_list()
                }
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
    fn of(array: &ArrayRef) -> Result<Option<Self>> {
        fn between<T: ArrowNativeType>(values: &ArrayRef, offsets: &[T]) -> Option<Nested> {
            let first = offsets[0].as_usize();
            let range = |two: &[T]| two[0].as_usize() - first..two[1].as_usize() - first;
            let values = values.slice(first, offsets[offsets.len() - 1].as_usize() - first);
            Some(Nested { values, ranges: offsets.windows(2).map(range).collect() })
        }
        Ok(match array.data_type() {
            DataType::List(_) => {
                between(array.as_list::<i32>().values(), array.as_list::<i32>().value_offsets())
            }
            DataType::LargeList(_) => {
                between(array.as_list::<i64>().values(), array.as_list::<i64>().value_offsets())
            }
            DataType::Map(..) => {
                let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
                between(&entries, array.as_map().value_offsets())
            }
            DataType::FixedSizeList(element, _)
            | DataType::ListView(element)
            | DataType::LargeListView(element) => {
                let plain = arrow_cast::cast(array, &DataType::LargeList(element.clone()));
                Self::of(&plain.map_err(Error::value)?)?
            }
            _ => None,
        })
    }
}

/// The tuned path: numbers and strings with no nulls are copied in bulk.
fn plain_column(
    array: &ArrayRef,
    nested: Option<&Nested>,
    spec: &ColumnSpec,
) -> Result<Option<Column>> {
    let (mut values, mut bounds) = (array.clone(), Bounds::Even { rows: array.len(), width: 1 });
    if let Some(Nested { values: all, ranges }) = nested {
        if !spec.is_list() {
            return Ok(None);
        }
        values = all.clone();
        bounds = Bounds::default();
        ranges.iter().for_each(|range| bounds.push(range.end));
    }
    if array.null_count() > 0 || values.null_count() > 0 {
        return Ok(None);
    }
    let are_ids = match nested {
        Some(_) => spec.kind == ColumnType::Ranking,
        None => are_single_ids(&values, spec),
    };
    if !are_ids {
        return Ok(plain_numbers(&values, bounds, nested.is_some(), spec));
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
    let mut builder = Builder::new(spec);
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
        return Ok(plain_numbers(&values, bounds, true, spec));
    }
    builder.declare_strings();
    let lists = Lists { ids: builder.finish().lists.ids, bounds };
    Ok(Some(Column::of_lists(lists)))
}

/// Whether the cells are strings, and each is an id that could not be taken for a list.
fn are_single_ids(values: &ArrayRef, spec: &ColumnSpec) -> bool {
    fn check<T: OffsetSizeTrait>(values: &ArrayRef) -> bool {
        values.as_string_opt::<T>().is_some_and(|strings| {
            let offsets = strings.value_offsets();
            let used = offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize();
            offsets.is_sorted_by(|a, b| a < b) && !could_be_list(&strings.value_data()[used])
        })
    }
    let takes_one = matches!(spec.kind, ColumnType::Key | ColumnType::Id)
        || spec.kind == ColumnType::Set && !spec.syntax.strings_are_lists;
    takes_one && (check::<i32>(values) || check::<i64>(values))
}

fn plain_numbers(
    values: &ArrayRef,
    bounds: Bounds,
    is_nested: bool,
    spec: &ColumnSpec,
) -> Option<Column> {
    fn all<T: ArrowPrimitiveType, U: From<T::Native>>(array: &ArrayRef) -> Option<Vec<U>> {
        Some(array.as_primitive_opt::<T>()?.values().iter().map(|&value| value.into()).collect())
    }
    let integers = || {
        all::<Int64Type, i64>(values)
            .or_else(|| all::<Int32Type, _>(values))
            .or_else(|| all::<UInt32Type, _>(values))
            .or_else(|| all::<UInt16Type, _>(values))
    };
    if spec.is_numeric() {
        let whole =
            || integers().filter(|all| all.iter().all(|value| value.unsigned_abs() <= 1 << 53));
        let floats = all::<Float64Type, f64>(values)
            .or_else(|| all::<Float32Type, _>(values))
            .or_else(|| all::<Int32Type, _>(values))
            .or_else(|| all::<Int16Type, _>(values))
            .or_else(|| all::<Int8Type, _>(values))
            .or_else(|| all::<UInt8Type, _>(values))
            .or_else(|| Some(values.as_boolean_opt()?.values().iter().map(f64::from).collect()));
        let numbers =
            floats.or_else(|| Some(whole()?.into_iter().map(|value| value as f64).collect()))?;
        return Some(Column::of_numbers(numbers, bounds));
    }
    let mut ids = integers()
        .map(Ids::signed)
        .or_else(|| all::<UInt64Type, u64>(values).map(Ids::unsigned))?;
    if spec.spelling == Spelling::Number {
        ids.types = Default::default();
    }
    let lists = Lists { ids, bounds };
    let is_padded = spec.kind == ColumnType::Set && is_nested;
    Some(if is_padded {
        Column::of_targets(Targets::padded(lists))
    } else {
        Column::of_lists(lists)
    })
}

/// Pushes the value at an index.
type Cells<'a> = Box<dyn Fn(usize, &mut Builder<'_>) -> Result<()> + 'a>;

fn numbers(array: &ArrayRef) -> Result<Vec<f64>> {
    let column = decode_column(array, &ColumnSpec::new("", ColumnType::Number, Spelling::Auto));
    Ok(column.map_err(|error| error.locate(|_| None))?.numbers)
}

/// The elements of a list: ids, or ids with their scores.
fn elements<'a>(array: &'a ArrayRef, is_map: bool, builder: &mut Builder<'_>) -> Result<Cells<'a>> {
    let push: Cells<'a> = if let Some(records) = array.as_struct_opt() {
        let fields = match is_map {
            true => RecordFields { id: 0, number: Some((1, Attached::HigherIsBetter)) },
            false => builder.record_fields(&records.column_names())?,
        };
        let ids = elements(records.column(fields.id), false, builder)?;
        let is_title = |at: usize| !records.column(at).data_type().is_numeric();
        let number =
            fields.number.filter(|&(at, meaning)| meaning != Attached::Unnamed || !is_title(at));
        let scores = number.map(|(at, _)| numbers(records.column(at))).transpose()?;
        Box::new(move |at, builder| {
            ids(at, builder)?;
            if let (Some(scores), Some((_, meaning))) = (&scores, number) {
                builder.attach(scores[at], meaning);
            }
            Ok(())
        })
    } else if let Some(pairs) = Nested::of(array)? {
        let is_pair = |at: usize| pairs.ranges[at].len() == 2 || array.is_null(at);
        if builder.spec.is_numeric()
            || pairs.values.data_type().is_nested()
            || !(0..array.len()).all(is_pair)
        {
            bail!("a list holds ids, or pairs of an id and a score");
        }
        // Among strings, the ids are no numbers that a score could be.
        let is_numeric = pairs.values.data_type().is_numeric();
        let both = is_numeric.then(|| arrow_cast::cast(&pairs.values, &DataType::Float64));
        let both = both.map(|cast| numbers(&cast.map_err(Error::value)?)).transpose()?;
        Box::new(move |at, builder| {
            let first = pairs.ranges[at].start;
            values(pairs.values.as_ref(), false)?(first, builder)?;
            let number = match &both {
                Some(both) => both[first + 1],
                None => numbers(&pairs.values.slice(first + 1, 1))?[0],
            };
            builder.attach(number, Attached::Unnamed);
            Ok(())
        })
    } else {
        values(array.as_ref(), false)?
    };
    let nulls = array.logical_nulls();
    Ok(Box::new(move |at, builder| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(at)) {
            builder.null();
            return Ok(());
        }
        push(at, builder)
    }))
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
                if whole {
                    builder.end_value();
                }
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
        DataType::FixedSizeBinary(16) => each!(|at, builder| {
            let bytes = array.as_fixed_size_binary().value(at).try_into().expect("16 bytes");
            let text = &mut uuid::Uuid::encode_buffer();
            builder.string(uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(text).as_bytes())
        }),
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
            _ => return Err(unreadable(kind)),
        ),
    })
}

fn unreadable(kind: &DataType) -> Error {
    if kind.is_nested() {
        return Error::value(
            "expected ids or a list of them; name a struct's field as column.field",
        );
    }
    Error::wrong_type(format!("values of type {kind} are neither ids nor numbers"))
}
