//! Reads a query or a scan page by page.

use crate::{Item, Query, Result, Store, schema::Table};

const SCAN_PAGE_ITEMS: usize = 1_000;

enum Source {
    Query(Query),
    Scan { table: Table, after: Option<Item> },
}

/// The pages of a query or a scan. A page is read only when [`Self::next`] asks for it.
pub struct Pages<'a> {
    store: &'a Store,
    /// `None` after the last page.
    source: Option<Source>,
}

impl Store {
    /// Reads the query's pages in turn, each with up to [`Query::limit`] items.
    pub fn query_pages(&self, query: Query) -> Pages<'_> {
        Pages {
            store: self,
            source: Some(Source::Query(query)),
        }
    }

    /// Reads the pages of a whole table in turn, with strong consistency.
    pub fn scan_pages(&self, table: Table) -> Pages<'_> {
        Pages {
            store: self,
            source: Some(Source::Scan { table, after: None }),
        }
    }

    /// Reads all items of a query into memory. Use this only where the result is known to be small.
    pub async fn query_all(&self, query: Query) -> Result<Vec<Item>> {
        let mut pages = self.query_pages(query);
        let mut all = Vec::new();
        while let Some(items) = pages.next().await? {
            all.extend(items);
        }
        Ok(all)
    }
}

impl Pages<'_> {
    /// The items of the next page, which can be empty. Only `None` means the end. After an error,
    /// the next call reads the same page again.
    pub async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        let (page, after) = match &mut self.source {
            None => return Ok(None),
            Some(Source::Query(query)) => (self.store.query(query).await?, &mut query.after),
            Some(Source::Scan { table, after }) => (
                self.store
                    .scan(*table, after.clone(), SCAN_PAGE_ITEMS)
                    .await?,
                after,
            ),
        };
        *after = page.next;
        if after.is_none() {
            self.source = None;
        }
        Ok(Some(page.items))
    }

    /// Whether the last page has been read.
    pub fn is_done(&self) -> bool {
        self.source.is_none()
    }
}
