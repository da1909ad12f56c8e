//! A set of forms, arranged for scanning.

use std::ops::Range;
use std::sync::Arc;

use crate::filter::Filter;
use crate::forms::Form;

#[derive(Default)]
pub(crate) struct Index {
    /// Sorted by their bytes.
    pub forms: Vec<Arc<Form>>,
    pub filter: Filter,
    /// For each byte, and for one past the last, where the forms that begin with it start.
    by_first: Vec<usize>,
    /// Each form's second byte.
    seconds: Vec<Option<u8>>,
}

impl Index {
    pub fn new(mut forms: Vec<Arc<Form>>) -> Self {
        forms.sort_by(|a, b| a.bytes.cmp(&b.bytes));
        Self {
            filter: Filter::new(&forms),
            by_first: (0..=256).map(|byte| forms.partition_point(|form| usize::from(form.bytes[0]) < byte)).collect(),
            seconds: forms.iter().map(|form| form.bytes.get(1).copied()).collect(),
            forms,
        }
    }

    /// The forms that may begin at the byte `first`, given the byte after it where that is known.
    pub fn beginning(&self, first: u8, second: Option<u8>) -> Range<usize> {
        let all = self.by_first[usize::from(first)]..self.by_first[usize::from(first) + 1];
        let seconds = &self.seconds[all.clone()];
        if second.is_none() || seconds.first().is_none_or(Option::is_none) {
            return all;
        }
        let start = seconds.partition_point(|&other| other < second);
        let count = seconds[start..].iter().take_while(|&&other| other == second).count();
        all.start + start..all.start + start + count
    }
}
