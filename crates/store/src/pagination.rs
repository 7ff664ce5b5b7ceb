//! Pages of a list, filled from as many reads as it takes, within bounds.

use crate::{Entity, Item, Query, Result, Store, Stored, get_text, schema::Table, text};

/// A filter that matches little gives a short page with a cursor, not a long wait.
const MAX_READS: usize = 20;

#[derive(Debug, Clone)]
pub struct PageRequest {
    pub limit: usize,
    /// A [`PageItem::position`].
    pub after: Option<String>,
}

#[derive(Debug)]
pub struct Page<T> {
    /// Each with its position.
    pub items: Vec<PageItem<T>>,
    pub next: Option<String>,
    /// Items passed over because their key is no valid name.
    pub unreadable: usize,
}

#[derive(Debug)]
pub struct PageItem<T> {
    /// The value of the one key attribute in which the list's items differ.
    pub position: String,
    pub item: T,
}

pub enum ListSource {
    Scan(Table),
    Query(Query),
}

/// Reads a list in steps, so that the caller can drop and change items in between.
pub struct Paginator<'a, T> {
    store: &'a Store,
    source: ListSource,
    limit: usize,
    reads: usize,
    page: Page<T>,
}

impl<'a, T> Paginator<'a, T> {
    pub fn new(store: &'a Store, source: ListSource, request: &PageRequest) -> Self {
        let page = Page {
            items: Vec::new(),
            next: request.after.clone(),
            unreadable: 0,
        };
        Self {
            store,
            source,
            limit: request.limit,
            reads: 0,
            page,
        }
    }

    /// The partition attribute and its value, if there is one, and the attribute that gives positions.
    fn keys(&self) -> (Option<(&'static str, &str)>, &'static str) {
        match &self.source {
            ListSource::Scan(table) => (None, table.spec().keys.partition),
            ListSource::Query(query) => {
                let spec = query.table.spec();
                let keys = spec
                    .index
                    .filter(|_| query.by_index)
                    .map_or(spec.keys, |index| index.keys);
                (
                    Some((keys.partition, &query.partition)),
                    keys.sort.unwrap_or_default(),
                )
            }
        }
    }

    /// More items, until the page is full or the list is at its end.
    pub async fn read(&mut self) -> Result<Option<Vec<PageItem<Item>>>> {
        let spent = self.reads == MAX_READS || self.store.is_budget_spent();
        if self.reads > 0
            && (self.page.next.is_none() || self.page.items.len() > self.limit || spent)
        {
            return Ok(None);
        }
        let (partition, position) = self.keys();
        // The start key is rebuilt around the position, so that no cursor can name a partition.
        let after = self.page.next.as_deref().map(|after| {
            partition
                .into_iter()
                .chain([(position, after)])
                .map(|(name, value)| (name.to_owned(), text(value)))
                .collect()
        });
        // One more than asked for shows whether there is a next page.
        let limit = if self.reads == 0 {
            self.limit + 1
        } else {
            1_001
        };
        let found = match &self.source {
            ListSource::Scan(table) => self.store.scan(*table, after, limit).await?,
            ListSource::Query(query) => {
                self.store
                    .query(&Query {
                        after,
                        limit,
                        ..query.clone()
                    })
                    .await?
            }
        };
        let position_of = |item: &Item| get_text(item, position).unwrap_or_default().to_owned();
        self.reads += 1;
        self.page.next = found.next.as_ref().map(position_of);
        Ok(Some(
            found
                .items
                .into_iter()
                .map(|item| PageItem {
                    position: position_of(&item),
                    item,
                })
                .collect(),
        ))
    }

    /// As [`Self::read`], decoded and without the deleted.
    pub async fn read_entities<E: Entity>(&mut self) -> Result<Option<Vec<PageItem<Stored<E>>>>> {
        let Some(items) = self.read().await? else {
            return Ok(None);
        };
        let mut live = Vec::new();
        for PageItem { position, item } in items {
            match Stored::decode(item) {
                Some(item) if item.is_live() => live.push(PageItem { position, item }),
                Some(_) => {}
                None => self.page.unreadable += 1,
            }
        }
        Ok(Some(live))
    }

    pub fn extend(&mut self, items: impl IntoIterator<Item = PageItem<T>>) {
        self.page.items.extend(items);
    }

    pub fn finish(mut self) -> Page<T> {
        if self.page.items.len() > self.limit {
            self.page.items.truncate(self.limit);
            self.page.next = self.page.items.last().map(|last| last.position.clone());
        }
        self.page
    }
}

/// A page of the live entities that `wanted` accepts.
pub async fn list_entities<T: Entity>(
    store: &Store,
    source: ListSource,
    request: &PageRequest,
    wanted: impl Fn(&T) -> bool,
) -> Result<Page<Stored<T>>> {
    let mut paginator = Paginator::new(store, source, request);
    while let Some(found) = paginator.read_entities::<T>().await? {
        paginator.extend(
            found
                .into_iter()
                .filter(|listed| wanted(&listed.item.value)),
        );
    }
    Ok(paginator.finish())
}

impl<T: Entity> Page<Stored<T>> {
    /// As [`Stored::with_extra_shown`], for each item.
    #[must_use]
    pub fn with_extra_shown(self, is_shown: bool) -> Self {
        let show = |listed: PageItem<Stored<T>>| PageItem {
            item: listed.item.with_extra_shown(is_shown),
            ..listed
        };
        Self {
            items: self.items.into_iter().map(show).collect(),
            ..self
        }
    }
}
