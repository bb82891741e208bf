//! Walks through the pages of a result, and tells a whole one from one that a cap cut short.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::api::Paging;
use super::wire::Reading;
use crate::processor::template::{self, Filler};

const MOST_ITEMS: usize = 1_000_000;
const MOST_PAGES: usize = 10_000;

pub(super) struct Pager<'a> {
    paging: &'a Paging,
    pub limit: Option<usize>,
    cap: Option<usize>,
    size: usize,
    /// Numbered pages must all have one size; otherwise the last asks for just what is missing.
    is_numbered: bool,
    pages: usize,
    token: Option<Json>,
    tokens: HashSet<String>,
    pub ids: Vec<Json>,
    distinct: HashSet<Json>,
}

impl<'a> Pager<'a> {
    pub fn new(paging: &'a Paging, is_numbered: bool, filler: &Filler<'_>) -> Result<Self, String> {
        // A negative number stands for none.
        let number = |template: &Option<String>| {
            let text = template.as_ref().map(|template| filler.text(template)).transpose()?.flatten();
            let number = text
                .map(|text| text.parse::<i64>().map_err(|_| format!("paging needs a whole number, and has {text:?}")));
            Ok::<_, String>(number.transpose()?.and_then(|number| usize::try_from(number).ok()))
        };
        let (limit, cap) = (number(&paging.limit)?, number(&paging.cap)?.filter(|cap| *cap > 0));
        let wanted = number(&paging.wanted_size)?.filter(|size| *size > 0);
        let size = [wanted, limit].into_iter().flatten().fold(paging.size.get(), usize::min).max(1);
        Ok(Self {
            paging,
            limit,
            cap,
            size,
            is_numbered,
            pages: 0,
            token: None,
            tokens: HashSet::new(),
            ids: Vec::new(),
            distinct: HashSet::new(),
        })
    }

    fn asked(&self) -> usize {
        self.limit
            .filter(|_| !self.is_numbered)
            .map_or(self.size, |limit| limit.saturating_sub(self.ids.len()).clamp(1, self.size))
    }

    /// What templates know of the next page.
    pub fn page(&self) -> Json {
        json!({"size": self.asked(), "number": self.pages + 1, "offset": self.ids.len(), "token": self.token})
    }

    /// Answers whether there is another page to get.
    pub fn take(&mut self, page: &Reading) -> Result<bool, String> {
        let (asked, given) = (self.asked(), page.ids.len());
        self.ids.extend_from_slice(&page.ids);
        self.pages += 1;
        let known = self.distinct.len();
        self.distinct.extend(page.ids.iter().cloned());
        let (count, distinct) = (self.ids.len(), self.distinct.len());
        let truncated = |why: String| Err(format!("the result is truncated: {why}"));
        let short_of = |total: u64| {
            let repeats = if distinct < count { format!(" distinct ids in {count} items") } else { String::new() };
            truncated(format!("the API counts {total} matches, and gave {distinct}{repeats}"))
        };
        // Trusted, such a count would end the search early.
        if let Some(total) = page.total.filter(|total| *total < distinct as u64) {
            return Err(format!(
                "the API counts {total} matches, and gave {distinct}; is `total` the count of all pages?"
            ));
        }
        let is_marked_last = self.paging.next.is_some() && page.next.is_none();
        if given > 0 && distinct == known && !is_marked_last {
            return truncated(format!(
                "page {} only repeats some of the {known} ids before it; does the API know the paging parameters?",
                self.pages
            ));
        }
        if let Some(limit) = self.limit.filter(|limit| count >= *limit) {
            if let Some(total) = page.total.filter(|total| distinct < limit && (distinct as u64) < *total) {
                return short_of(total);
            }
            // Only the excess that was asked for is dropped. Any other is the API's doing, for a relation to judge.
            self.ids.truncate(limit + given.saturating_sub(asked));
            return Ok(false);
        }
        if let Some(cap) = self.cap.filter(|cap| count >= *cap) {
            return truncated(format!("it reaches the API's cap of {cap} results; narrow the request"));
        }
        let has_more = match (&self.paging.next, page.total) {
            (Some(_), _) => page.next.is_some(),
            // A total that only counts its own page shows by one more request after a first page that is full.
            (None, Some(total)) => {
                given > 0 && ((count as u64) < total || (self.pages == 1 && given == self.paging.size.get()))
            }
            // An API may give smaller pages than it is asked for, so only an empty one is the end.
            (None, None) => given > 0,
        };
        self.token = page.next.clone();
        match (&page.next, page.total) {
            (_, Some(total)) if !has_more && (distinct as u64) < total => short_of(total),
            (Some(next), _) if !self.tokens.insert(template::plain(next)) => {
                Err("the API's pages go round in a circle".into())
            }
            _ if has_more && (count > MOST_ITEMS || self.pages >= MOST_PAGES) => {
                truncated("it has over 10,000 pages or a million items".into())
            }
            _ => Ok(has_more),
        }
    }
}
