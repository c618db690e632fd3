//! Lists in a text cell: `7 13 105`, and what Python, NumPy, JSON and SQL print.

use std::borrow::Cow;
use std::ops::Range;

use ranktally_core::ids::{Id, excerpt};
use ranktally_core::{Error, Result, bail};

use super::digits::find_places;
use super::scalar::{Decimal, is_null, number};
use super::{Builder, Spelling, Want};

/// Functions whose printed call stands for its first argument.
const CALLS: [&[u8]; 9] = [
    b"array",
    b"tensor",
    b"list",
    b"set",
    b"frozenset",
    b"c",
    b"Row",
    b"ArraySeq",
    b"WrappedArray",
];

pub fn is_bracketed(text: &[u8]) -> bool {
    matches!(without_call(text), [b'[', .., b']'] | [b'(', .., b')'] | [b'{', .., b'}'])
}

/// `array([1, 2], dtype=int32)` gives `[1, 2]`, `np.int64(7)` gives `7`, and `c(1, 2)` `(1, 2)`.
pub(super) fn without_call(text: &[u8]) -> &[u8] {
    let open = text.ends_with(b")").then(|| text.iter().position(|&byte| byte == b'(')).flatten();
    let Some((name, call)) = open.map(|open| text.split_at(open)) else { return text };
    let arguments = &call[1..call.len() - 1];
    if name.starts_with(b"np.") || CALLS[..5].contains(&name) {
        Elements { rest: arguments, separators: b"," }.next().and_then(Result::ok).unwrap_or(b"[]")
    } else if CALLS.contains(&name) {
        call
    } else {
        text
    }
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
    pub(super) fn printed_cell(&mut self, text: &[u8]) -> Result<()> {
        if self.field.want == Want::Ranking && text[0].is_ascii_digit() && self.integers(text) {
            self.end_list();
            return Ok(());
        }
        let (field, text) = (self.field, without_call(text));
        match text {
            [b'{', inner @ .., b'}'] if named(inner).is_some() => self.mapping(inner)?,
            [b'{', inner @ .., b'}']
                if field.want == Want::Ranking && inner.windows(2).any(|two| two == b", ") =>
            {
                bail!("{} is a set or a map, which has no order; write a list", excerpt(text))
            }
            [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] | [b'{', inner @ .., b'}'] => {
                self.bracketed(inner)?
            }
            [b'[', rest @ ..] if !rest.contains(&b']') => return Err(unclosed(text)),
            _ if is_null(text) && field.spelling != Spelling::Text => return self.empty_cell(),
            _ if field.want == Want::Set
                && !text.iter().any(|byte| field.separators.contains(byte)) =>
            {
                self.element(text, false)?;
                self.end_value();
                return Ok(());
            }
            _ if field.want == Want::Set && field.separators.len() < 4 || !self.integers(text) => {
                self.bare_list(text)?
            }
            _ => {}
        }
        self.end_list();
        Ok(())
    }

    fn bracketed(&mut self, inner: &[u8]) -> Result<()> {
        if self.integers(inner) || self.quoted_strings(inner)? {
            return Ok(());
        }
        // NumPy parts values by spaces; but where ids have spaces, `[The Matrix]` is one id.
        let is_numeric = || inner.iter().all(|byte| b"+-.0123456789eE \n[]()".contains(byte));
        let has_no_commas = !inner.contains(&b',') || matches!(inner.first(), Some(b'[' | b'('));
        let spaces_part = has_no_commas && (self.field.separators.contains(&b' ') || is_numeric());
        self.elements(inner, if spaces_part { b", ;" } else { b"," })
    }

    fn bare_list(&mut self, text: &[u8]) -> Result<()> {
        let separators = &self.field.separators;
        if memchr::memchr3(b'(', b'\'', b'"', text).is_some() || text.starts_with(b"[") {
            return self.elements(text, separators);
        }
        let mut places = std::mem::take(&mut self.places);
        let blanks =
            separators.contains(&b' ') && memchr::memchr3(b'\t', b'\n', b'\r', text).is_some();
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
        let may_pair = self.field.want == Want::Ranking
            && memchr::memchr(b':', text).is_some()
            && memchr::memchr2(b'.', b'-', text).is_some();
        if may_pair && tokens.clone().filter_map(pair).any(has_score) {
            for token in tokens {
                let (id, score) = pair(token)
                    .ok_or_else(|| Error::value("some ids have a score and some have none"))?;
                self.pair(id, &score[1..])?;
            }
        } else if self.takes_parts(text) {
            self.parts(text, tokens, Self::token)?;
        } else {
            { tokens }.try_for_each(|token| self.token(&text[token]))?;
        }
        self.places = places;
        Ok(())
    }

    fn takes_parts(&self, text: &[u8]) -> bool {
        self.field.want != Want::Numbers && (text.is_ascii() || std::str::from_utf8(text).is_ok())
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
            && memchr::memchr(b'\\', text).is_none()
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
        if self.field.want == Want::Numbers || !(is_null(string) || string == b"...") {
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
        match text {
            // A token such as [PAD].
            [b'[', word @ .., b']']
                if !word.is_empty() && word.iter().all(u8::is_ascii_uppercase) =>
            {
                self.token(text)
            }
            [b'[', inner @ .., b']'] | [b'(', inner @ .., b')'] | [b'{', inner @ .., b'}'] => {
                if !may_be_pair || self.field.want == Want::Numbers {
                    bail!(
                        "{} is nested too deeply; a list holds ids, or pairs of an id and a score",
                        excerpt(text)
                    );
                }
                self.record(inner)
            }
            _ => match unquoted(text)? {
                Some(string) => self.quoted(&string),
                None => self.token(text),
            },
        }
    }

    /// `7, 0.9` or `'item': 7, 'score': 0.9`.
    fn record(&mut self, text: &[u8]) -> Result<()> {
        let separators: &[u8] =
            if text.contains(&b',') || text.contains(&b':') { b"," } else { b" " };
        let parts = Elements { rest: text, separators }.take(64).collect::<Result<Vec<_>>>()?;
        let Some(fields) = parts
            .iter()
            .map(|part| named(part))
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
        else {
            let [id, score] = parts[..] else {
                bail!(
                    "({}) is not a pair; a list holds ids, or pairs of an id and a score",
                    excerpt(text)
                );
            };
            return self.pair(id, score);
        };
        let names: Vec<_> = fields.iter().map(|(name, _)| String::from_utf8_lossy(name)).collect();
        match self.pair_order(&names)? {
            (id, Some(score)) => self.pair(fields[id].1, fields[score].1),
            (id, None) => self.element(fields[id].1, false),
        }
    }

    /// `7: 0.9, 13: 0.5`.
    fn mapping(&mut self, text: &[u8]) -> Result<()> {
        self.start_map();
        Elements { rest: text, separators: b"," }.try_for_each(|entry| {
            let entry = entry?;
            let (id, score) = named(entry)
                .ok_or_else(|| Error::value(format!("'{}' has no score", excerpt(entry))))?;
            self.pair(id, score)
        })
    }

    fn pair(&mut self, id: &[u8], score: &[u8]) -> Result<()> {
        if self.field.want == Want::Numbers {
            bail!("expected a list of numbers, not of pairs");
        }
        self.element(id, false)?;
        let score = without_call(score);
        self.attach(number(&unquoted(score)?.unwrap_or(score.into()), Decimal::Point)?);
        Ok(())
    }
}
