//! Cells of text, and the lists in them: `7 13 105`, and what Python, NumPy, JSON and SQL print.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};
use ranktally_core::ids::{Id, excerpt};
use ranktally_core::{Error, Result, bail};

use super::builder::Builder;
use super::digits::{Gaps, any_byte, find_places, has_any, leading_integer};
use super::records::Attached;
use super::scalar::is_grouped_by_thousands;
use super::spec::ColumnType;
use super::syntax::{Marks, SEPARATORS};
use crate::columns::is_null;
use crate::options::Spelling;

/// `array([1, 2], dtype=int32)` gives `[1, 2]`, `np.int64(7)` gives `7`, and `Row(a=1)` `(a=1)`.
#[inline]
fn without_call(text: &[u8]) -> &[u8] {
    let open = text.ends_with(b")").then(|| memchr(b'(', text)).flatten();
    let Some((name, call)) = open.map(|open| text.split_at(open)) else { return text };
    let mut arguments = Elements { rest: &call[1..call.len() - 1], separators: b"," };
    match name {
        _ if inside_brackets(call).is_none() => text,
        b"Row" | b"ArraySeq" | b"WrappedArray" => call,
        [b'n', b'p', b'.', ..] | b"array" | b"tensor" | b"list" | b"set" | b"frozenset" => {
            arguments.next().and_then(Result::ok).unwrap_or(b"[]")
        }
        _ => text,
    }
}

/// What stands within brackets that enclose all of `text`. `(500) Days (2009)` has none.
#[inline]
fn inside_brackets(text: &[u8]) -> Option<&[u8]> {
    let ([b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] | [b'{', inner @ .., b'}']) = text
    else {
        return None;
    };
    let first_close = memchr(text[text.len() - 1], inner);
    let closes_early = first_close.is_some_and(|at| {
        memchr(text[0], &inner[..at]).is_none() && memchr2(b'\'', b'"', &inner[..at]).is_none()
    });
    (!closes_early).then_some(inner)
}

/// Whether text within brackets is one word without quotes, as in `[PAD]`.
fn is_one_word(inner: &[u8]) -> bool {
    let is_structure = |byte: &u8| b" ,;|:='\"([{".contains(byte);
    !is_numeric(inner) && !is_null(inner) && !inner.iter().any(is_structure)
}

/// Most targets that are text are such words, and need none of the other checks.
#[inline]
fn is_plain_word(text: &[u8]) -> bool {
    Id::is_plain_text(text) && text.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
}

/// Keys such as hashes and UUIDs need none of the other checks either.
#[inline(always)]
fn is_long_word(text: &[u8]) -> bool {
    // Only what stands at the ends can make a cell a list, a call or one to be trimmed.
    let is_bare = |end: u8| (end > b')') & (end != b'[');
    text.len() >= 8
        && is_bare(text[0])
        && is_bare(text[text.len() - 1])
        && Id::is_plain_text(text)
        && text.is_ascii()
}

/// Whether the text has a byte that is in no separator or plain number.
#[inline]
pub(super) fn has_words(text: &[u8]) -> bool {
    any_byte(text, |byte| !is_of_numbers(byte))
}

#[inline(always)]
fn is_of_numbers(byte: u8) -> bool {
    // The first range is + , - and the point.
    let is_mark = (b'+'..=b'.').contains(&byte) | (byte == b';') | (byte == b'|');
    let is_space = (byte == b' ') | (byte == b'\t') | (byte == b'\n') | (byte == b'\r');
    byte.is_ascii_digit() | is_mark | is_space
}

/// Whether the text is nothing but numbers and separators.
#[inline]
fn is_numeric(text: &[u8]) -> bool {
    let fits = |(at, &byte): (usize, &u8)| match byte {
        b'e' | b'E' => matches!(text.get(at + 1), Some(b'+' | b'-')),
        _ => is_of_numbers(byte),
    };
    text.first().is_none_or(|first| fits((0, first)))
        && (!has_words(text) || text.iter().enumerate().all(fits))
}

/// Whether the text is a list as Python, NumPy or JSON print it, and so no id or title.
#[inline]
fn is_printed_list(text: &[u8]) -> bool {
    match text {
        [b'[', b'\'' | b'"', .., b'\'' | b'"', b']'] => true,
        [b'[', inner @ .., b']'] => is_numeric(inner),
        _ => false,
    }
}

fn has_nesting(text: &[u8]) -> bool {
    memchr3(b'(', b'\'', b'"', text).is_some() || text.starts_with(b"[")
}

/// The best of the separators that stand between a cell's words.
fn best_separator(text: &[u8], has_nesting: bool) -> Option<u8> {
    let is_top_level =
        |byte: &u8| !has_nesting || Elements { rest: text, separators: &[*byte] }.nth(1).is_some();
    let candidates = if memchr3(b'|', b';', b',', text).is_some() { 0 } else { 3 };
    let mut present = SEPARATORS[candidates..].iter().copied().filter(|&byte| {
        memchr(byte, text).is_some() || byte == b' ' && memchr2(b'\t', b'\n', text).is_some()
    });
    present.find(is_top_level)
}

/// The top-level parts of a list. Separators within quotes or brackets do not count.
struct Elements<'a> {
    rest: &'a [u8],
    separators: &'a [u8],
}

impl<'a> Iterator for Elements<'a> {
    type Item = Result<&'a [u8]>;

    fn next(&mut self) -> Option<Self::Item> {
        let parts = |byte: &u8| {
            self.separators.contains(if byte.is_ascii_whitespace() { &b' ' } else { byte })
        };
        let text = &self.rest
            [self.rest.iter().position(|byte| !parts(byte) && !byte.is_ascii_whitespace())?..];
        let (mut depth, mut at) = (0usize, 0);
        while let Some(&byte) = text.get(at) {
            match byte {
                // An apostrophe within a word opens nothing.
                b'\'' | b'"' if at == 0 || b"([{,:= ".contains(&text[at - 1]) => {
                    match closing_quote(&text[at..]) {
                        // NumPy parts quoted strings by spaces alone.
                        Some(length)
                            if at == 0
                                && text.get(length + 1).is_some_and(u8::is_ascii_whitespace) =>
                        {
                            at += length + 1;
                            break;
                        }
                        Some(length) => at += length,
                        None => {}
                    }
                }
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ if depth == 0 && parts(&byte) => break,
                _ => {}
            }
            at += 1;
        }
        self.rest = &text[at..];
        Some(if depth == 0 { Ok(text[..at].trim_ascii()) } else { Err(unclosed(text)) })
    }
}

fn unclosed(text: &[u8]) -> Error {
    Error::value(format!(
        "a bracket in '{}' is never closed; was the list cut short?",
        excerpt(text)
    ))
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// The contents of a quoted string; `None` if the text is not one.
fn unquoted(text: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
    let text = if matches!(text, [b'b' | b'u', b'\'', .., b'\'']) { &text[1..] } else { text };
    let ([b'\'', inner @ .., b'\''] | [b'"', inner @ .., b'"']) = text else { return Ok(None) };
    if !inner.contains(&b'\\') {
        return Ok(Some(inner.into()));
    }
    // Python's escapes are JSON's, but for the quotes and \x.
    let mut json = vec![b'"'];
    let mut bytes = inner.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, (byte == b'\\').then(|| bytes.next()).flatten()) {
            (_, Some(b'\'')) => json.push(b'\''),
            (_, Some(b'x')) => json.extend(b"\\u00"),
            (_, Some(escaped)) => json.extend([byte, escaped]),
            (b'"', None) => json.extend(b"\\\""),
            (_, None) => json.push(byte),
        }
    }
    json.push(b'"');
    let string = jiter::Jiter::new(&json).next_str().map(|string| string.as_bytes().to_vec());
    string
        .map(|string| Some(string.into()))
        .map_err(|_| Error::value(format!("{} has a bad escape", excerpt(text))))
}

/// Splits `name: value` or `name=value`.
fn named(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = Elements { rest: text, separators: b":=" };
    let name = parts.next()?.ok()?;
    let (mark, value) = parts.rest.trim_ascii().split_first()?;
    b":=".contains(mark).then_some((name, value.trim_ascii()))
}

impl Builder<'_> {
    /// A whole cell that its format declares to be a string.
    #[inline]
    pub fn string_cell(&mut self, text: &[u8]) -> Result<()> {
        let is_list = self.spec.syntax.strings_are_lists || is_printed_list(text);
        if text.is_empty() || self.spec.is_list() && is_list {
            return self.text_cell(text);
        }
        if self.spec.kind == ColumnType::Set {
            self.note_if_uncut(text);
        } else if is_printed_list(text) {
            self.mark(Marks::PRINTED_LIST);
        }
        self.string(text)?;
        self.end_value();
        Ok(())
    }

    /// A whole cell of a text file.
    #[inline(always)]
    pub fn text_cell(&mut self, text: &[u8]) -> Result<()> {
        if let Some(cells) = &mut self.column.deferred {
            cells.push(text);
            return Ok(());
        }
        if matches!(self.spec.kind, ColumnType::Key | ColumnType::Id) && is_long_word(text) {
            let start = self.ids().stash(text);
            self.ids().push_stashed(start..start + text.len());
            self.end_value();
            return Ok(());
        }
        let whole = leading_integer(text).filter(|&(_, length)| length == text.len());
        if whole.is_some_and(|(value, _)| self.integer_cell(value)) {
            Ok(())
        } else {
            self.any_text_cell(text.trim_ascii())
        }
    }

    /// Notes the separator that a cell of words shows, and nothing else of it.
    pub(super) fn note_separator(&mut self, text: &[u8]) {
        let text = without_call(text.trim_ascii());
        if inside_brackets(text).is_none() && !is_numeric(text) {
            let best = best_separator(text, has_nesting(text));
            self.mark(best.map_or(Marks::empty(), Marks::of_separator));
        }
    }

    fn any_text_cell(&mut self, text: &[u8]) -> Result<()> {
        if text.is_empty() {
            return self.empty_cell();
        }
        if self.spec.is_list() {
            return self.list_cell(text);
        }
        if matches!(self.spec.kind, ColumnType::Key | ColumnType::Id) && Id::is_zero_padded(text) {
            self.parts(text, std::iter::once(0..text.len()), Self::token)?;
            self.end_value();
            return Ok(());
        }
        if is_printed_list(text) {
            self.mark(Marks::PRINTED_LIST);
        }
        let may_be_call = !self.spec.is_label()
            && self.spec.kind != ColumnType::Raw
            && (text.starts_with(b"tensor(") || text.starts_with(b"np."));
        self.token(if may_be_call { without_call(text) } else { text })?;
        self.end_value();
        Ok(())
    }

    fn list_cell(&mut self, text: &[u8]) -> Result<()> {
        let spec = self.spec;
        if spec.kind == ColumnType::Ranking
            && !spec.syntax.is_given
            && text[0].is_ascii_digit()
            && let Some(gaps) = self.integers(text)
        {
            self.note_gaps(gaps, text)?;
            self.end_list();
            return Ok(());
        }
        if spec.kind == ColumnType::Set && !spec.syntax.is_given && is_plain_word(text) {
            self.mark(Marks::WORD);
            self.ids().push(Id::Text(text));
            self.end_value();
            return Ok(());
        }
        let text = without_call(text);
        match inside_brackets(text) {
            Some(inner) if !self.is_bracketed_id(text, inner) => self.bracketed_cell(text, inner),
            _ if is_null(text) && spec.spelling != Spelling::Text => self.empty_cell(),
            _ if text.starts_with(b"[") && memchr(b']', text).is_none() => Err(unclosed(text)),
            _ if text.starts_with(b"c(") && text.ends_with(b")") => bail!(
                "{} is R's way to print a vector, which shortens runs of ids; write lists with \
                 paste(x, collapse = \" \")",
                excerpt(text)
            ),
            _ => self.bare_cell(text),
        }
    }

    /// A cell such as `[unknown]` among targets that are words, or a GUID in braces.
    fn is_bracketed_id(&self, text: &[u8], inner: &[u8]) -> bool {
        let may_be_id = text[0] != b'[' || self.spec.syntax.has_bracketed_ids;
        may_be_id && !self.spec.is_numeric() && is_one_word(inner)
    }

    fn note_gaps(&mut self, gaps: Gaps, text: &[u8]) -> Result<()> {
        if gaps.comma && gaps.space {
            bail!(
                "'{}' has both commas and spaces between its digits; write ids with no thousands \
                 separator, and lists with one separator",
                excerpt(text)
            );
        }
        if gaps.comma {
            self.mark(Marks::DELIMITED);
        }
        Ok(())
    }

    fn bracketed_cell(&mut self, text: &[u8], inner: &[u8]) -> Result<()> {
        self.mark(Marks::BRACKETED);
        if text[0] == b'{' && named(inner).is_some() {
            self.mapping(inner)?;
            self.end_map();
            return Ok(());
        }
        let is_printed_set = text[0] == b'{' && inner.windows(2).any(|two| two == b", ");
        if is_printed_set && self.spec.kind == ColumnType::Ranking {
            bail!("{} is a set or a map, which has no order; write a list", excerpt(text));
        }
        if self.integers(inner).is_none() && !self.quoted_strings(inner)? {
            // NumPy separates numbers and rows by spaces; but `[The Matrix]` is one id.
            let is_nested = matches!(inner.first(), Some(b'[' | b'('));
            let is_spaced = || {
                let mut tokens = inner.split(u8::is_ascii_whitespace);
                !inner.contains(&b',') && tokens.all(|token| is_numeric(token) || is_null(token))
            };
            let separators: &[u8] = if is_nested || is_spaced() { b", ;" } else { b"," };
            if separators == b"," && !inner.contains(&b',') && !self.spec.syntax.is_given {
                self.note_if_uncut(inner);
            }
            self.elements(inner, separators)?;
        }
        self.end_list();
        Ok(())
    }

    /// A cell with no brackets around it.
    fn bare_cell(&mut self, text: &[u8]) -> Result<()> {
        let syntax = self.spec.syntax;
        let has_nesting = has_nesting(text);
        let own = [syntax.separator.unwrap_or_default()];
        let separators: &[u8] = if self.spec.is_numeric() {
            number_separators(text)
        } else if syntax.is_given && !text.contains(&own[0]) && is_numeric(text) {
            // The separator was given for another column.
            b"|; "
        } else if syntax.is_given {
            &own
        } else if is_numeric(text) {
            self.separators_of_numbers(text)?
        } else {
            self.note_words(text, has_nesting);
            &own[..usize::from(syntax.separator.is_some())]
        };
        let is_one_value = self.spec.kind == ColumnType::Set
            && !text
                .iter()
                .any(|byte| separators.contains(if *byte == b'\t' { &b' ' } else { byte }));
        if is_one_value || separators.is_empty() {
            self.element(text, false)?;
            self.end_value();
            return Ok(());
        }
        if has_nesting {
            self.elements(text, separators)?;
        } else {
            self.tokens(text, separators)?;
        }
        self.end_list();
        Ok(())
    }

    fn separators_of_numbers(&mut self, text: &[u8]) -> Result<&'static [u8]> {
        if has_any(text, b"|;,\t") {
            self.mark(Marks::DELIMITED);
        } else if !text.contains(&b' ') {
            self.mark(Marks::INTEGER);
        }
        if !text.contains(&b',') {
            return Ok(&SEPARATORS);
        }
        let is_gap =
            |three: &[u8]| three[0].is_ascii_digit() && three[1] == b' ' && three[2] != b',';
        let space = text.windows(3).any(is_gap) || memchr2(b'|', b';', text).is_some();
        self.note_gaps(Gaps { comma: true, space }, text)?;
        if self.spec.kind != ColumnType::Set {
            return Ok(&SEPARATORS);
        }
        let is_whole_float = text.strip_suffix(b",0").is_some_and(|whole| !whole.contains(&b','));
        self.mark(match is_whole_float {
            true => Marks::COMMA_ZERO,
            false if is_grouped_by_thousands(text, b',') => Marks::COMMA_THOUSANDS,
            false => Marks::COMMA_LIST,
        });
        Ok(if is_whole_float && self.spec.syntax.has_decimal_comma { b"" } else { &SEPARATORS })
    }

    fn note_words(&mut self, text: &[u8], has_nesting: bool) {
        let best = best_separator(text, has_nesting);
        if inside_brackets(text).is_some() {
            self.mark(Marks::UNCUT);
        } else {
            self.mark(Marks::WORD);
        }
        let Some(best) = best else { return };
        self.mark(Marks::of_separator(best));
        let has_tab = memchr(b'\t', text).is_some();
        if best != b' ' || has_tab {
            self.mark(Marks::DELIMITED);
        }
        if has_tab && text.contains(&b' ') {
            self.mark(Marks::TAB_AND_SPACE);
        }
        if Some(best) != self.spec.syntax.separator {
            self.mark(Marks::UNCUT);
        }
    }

    /// A list with no quotes or brackets in it.
    fn tokens(&mut self, text: &[u8], separators: &[u8]) -> Result<()> {
        let mut places = std::mem::take(&mut self.places);
        let blanks = separators.contains(&b' ') && memchr3(b'\t', b'\n', b'\r', text).is_some();
        let wanted: Cow<'_, [u8]> =
            if blanks { [separators, &b"\t\n\r"[..]].concat().into() } else { separators.into() };
        find_places(text, &wanted, &mut places);
        places.push(text.len() as u32);
        let mut start = 0;
        let tokens = places.iter().filter_map(move |&end| {
            let mut token = std::mem::replace(&mut start, end as usize + 1)..end as usize;
            while !token.is_empty() && text[token.start].is_ascii_whitespace() {
                token.start += 1;
            }
            while !token.is_empty() && text[token.end - 1].is_ascii_whitespace() {
                token.end -= 1;
            }
            (!token.is_empty()).then_some(token)
        });
        // `7:0.9 13:0.5` are ids with scores, but `spotify:track:7` is an id.
        let pair = |token: Range<usize>| {
            memchr::memrchr(b':', &text[token.clone()]).map(|colon| text[token].split_at(colon))
        };
        let has_score = |(_, score): (_, &[u8])| {
            (score.contains(&b'.') || score.contains(&b'-'))
                && fast_float2::parse::<f64, _>(&score[1..]).is_ok()
        };
        let may_pair = self.spec.kind == ColumnType::Ranking
            && memchr(b':', text).is_some()
            && memchr2(b'.', b'-', text).is_some();
        if may_pair && tokens.clone().filter_map(pair).any(has_score) {
            for token in tokens {
                let Some((id, score)) = pair(token) else {
                    bail!("some ids have a score and some have none");
                };
                self.pair(id, &score[1..], Attached::HigherIsBetter)?;
            }
        } else if self.takes_parts(text) {
            self.parts(text, tokens, Self::token)?;
        } else {
            for token in tokens {
                self.token(&text[token])?;
            }
        }
        self.places = places;
        Ok(())
    }

    fn takes_parts(&self, text: &[u8]) -> bool {
        !self.spec.is_numeric() && (text.is_ascii() || std::str::from_utf8(text).is_ok())
    }

    /// The tuned path for `'a', 'b'` with no escapes; false if the text is anything else.
    fn quoted_strings(&mut self, text: &[u8]) -> Result<bool> {
        let Some(&quote @ (b'\'' | b'"')) = text.first().filter(|_| self.takes_parts(text)) else {
            return Ok(false);
        };
        let mut places = std::mem::take(&mut self.places);
        find_places(text, &[quote], &mut places);
        let is_gap = |two: &[u32]| {
            matches!(&text[two[0] as usize + 1..two[1] as usize], b", " | b"," | b" " | b"\n ")
        };
        let is_plain = places.len().is_multiple_of(2)
            && text.ends_with(&[quote])
            && memchr(b'\\', text).is_none()
            && places[1..].chunks_exact(2).all(is_gap);
        if is_plain {
            self.parts(
                text,
                places.chunks_exact(2).map(|two| two[0] as usize + 1..two[1] as usize),
                Self::quoted,
            )?;
        }
        self.places = places;
        Ok(is_plain)
    }

    /// In quotes, `nan` and `...` are ids like any other.
    fn quoted(&mut self, string: &[u8]) -> Result<()> {
        if self.spec.is_numeric() || !(is_null(string) || string == b"...") {
            return self.token(string);
        }
        self.ids().push(if string.is_empty() { Id::Pad } else { Id::Text(string) });
        Ok(())
    }

    fn elements(&mut self, text: &[u8], separators: &[u8]) -> Result<()> {
        Elements { rest: text, separators }.try_for_each(|element| self.element(element?, true))
    }

    fn element(&mut self, text: &[u8], may_be_pair: bool) -> Result<()> {
        let text = without_call(text);
        match inside_brackets(text) {
            Some(inner) if is_one_word(inner) => self.token(text),
            Some(inner) if may_be_pair => self.record(inner),
            Some(_) => bail!(
                "{} is nested too deeply; a list holds ids, or pairs of an id and a score",
                excerpt(text)
            ),
            None => match unquoted(text)? {
                Some(string) => self.quoted(&string),
                None => self.token(text),
            },
        }
    }

    /// `7, 0.9` or `'item': 7, 'score': 0.9`.
    fn record(&mut self, text: &[u8]) -> Result<()> {
        let separators: &[u8] = if memchr2(b',', b':', text).is_some() { b"," } else { b" " };
        let parts = Elements { rest: text, separators }.take(64).collect::<Result<Vec<_>>>()?;
        let fields: Option<Vec<_>> = parts.iter().map(|part| named(part)).collect();
        let Some(fields) = fields.filter(|all| !all.is_empty()) else {
            let [id, score] = parts[..] else {
                bail!(
                    "({}) is not a pair; a list holds ids, or pairs of an id and a score",
                    excerpt(text)
                );
            };
            return self.pair(id, score, Attached::Unnamed);
        };
        let name = |name| String::from_utf8_lossy(name).trim_matches(['\'', '"']).to_string();
        let names: Vec<_> = fields.iter().map(|(own, _)| name(own)).collect();
        let roles = self.record_fields(&names)?;
        let is_title = |at: usize| matches!(fields[at].1, [b'\'' | b'"', ..]);
        match roles.number.filter(|&(at, meaning)| meaning != Attached::Unnamed || !is_title(at)) {
            Some((at, meaning)) => self.pair(fields[roles.id].1, fields[at].1, meaning),
            None => self.element(fields[roles.id].1, false),
        }
    }

    /// `7: 0.9, 13: 0.5`.
    fn mapping(&mut self, text: &[u8]) -> Result<()> {
        for entry in (Elements { rest: text, separators: b"," }) {
            let entry = entry?;
            let Some((id, score)) = named(entry) else {
                bail!("'{}' has no score", excerpt(entry))
            };
            self.pair(id, score, Attached::HigherIsBetter)?;
        }
        Ok(())
    }

    fn pair(&mut self, id: &[u8], score: &[u8], meaning: Attached) -> Result<()> {
        if self.spec.is_numeric() {
            bail!("expected a list of numbers, not of pairs");
        }
        self.element(id, false)?;
        if !self.spec.ids_only {
            let score = without_call(score);
            let number = self.number(&unquoted(score)?.unwrap_or(score.into()))?;
            self.attach(number, meaning);
        }
        Ok(())
    }
}

/// In `0,9 0,5` and `0,9|0,5` the comma is a decimal mark.
fn number_separators(text: &[u8]) -> &'static [u8] {
    let is_spaced = text.windows(2).any(|two| two[0].is_ascii_digit() && two[1] == b' ');
    if is_spaced || memchr2(b'|', b';', text).is_some() { b"|; " } else { &SEPARATORS }
}
