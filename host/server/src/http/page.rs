//! Lists, a page at a time.

use std::str::FromStr;

use prestage::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::invalid;

const DEFAULT_SIZE: u32 = 100;
const MAX_SIZE: u32 = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// The most items in the page, in place of 100.
    #[schemars(range(min = 1, max = MAX_SIZE))]
    limit: Option<u32>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

/// Part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, unless this is the last.
    pub next: Option<String>,
}

impl Paging {
    /// How many items to ask the store for: the one more tells whether another page follows.
    pub fn wanted(&self) -> Result<u32> {
        match self.limit.unwrap_or(DEFAULT_SIZE) {
            size @ 1..=MAX_SIZE => Ok(size + 1),
            _ => Err(invalid(format!("`limit` must be from 1 to {MAX_SIZE}"))),
        }
    }

    pub fn cursor<C: FromStr>(&self) -> Result<Option<C>> {
        self.cursor_by(|cursor| cursor.parse().ok())
    }

    pub fn cursor_by<C>(&self, parse: impl Fn(&str) -> Option<C>) -> Result<Option<C>> {
        let refusal = || invalid("`cursor` is not one of this list").hint("give the `next` of the page before");
        self.cursor.as_deref().map(|cursor| parse(cursor).ok_or_else(refusal)).transpose()
    }

    /// The page of the [`Self::wanted`] items that follow the cursor.
    pub fn page<T, C: ToString>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> C) -> Result<Page<T>> {
        let size = self.wanted()? as usize - 1;
        let next = (items.len() > size).then(|| cursor_of(&items[size - 1]).to_string());
        items.truncate(size);
        Ok(Page { items, next })
    }

    /// The page of a list that is read whole.
    pub fn part_of<T>(&self, all: Vec<T>) -> Result<Page<T>> {
        let (start, wanted) = (self.cursor::<usize>()?.unwrap_or(0), self.wanted()? as usize);
        self.page(all.into_iter().skip(start).take(wanted).collect(), |_| start.saturating_add(wanted - 1))
    }
}
