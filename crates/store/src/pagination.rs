//! Fills one page of an API list. Filters can drop items, so a page may take several reads.

use crate::{Entity, Item, Query, Result, Store, Stored, get_text, schema::Table, text};

/// Limits the reads for one page. A filter that matches few items then gives a short page with a
/// cursor, instead of a slow reply.
const MAX_READS: usize = 20;
/// The number of items to ask for when the first read did not fill the page.
const FOLLOW_UP_READ_LIMIT: usize = 1_001;

/// The page of a list that a client asks for.
#[derive(Debug, Clone)]
pub struct PageRequest {
    pub limit: usize,
    /// The [`PageItem::position`] to continue after, or `None` for the first page.
    pub after: Option<String>,
}

/// One page of a list.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<PageItem<T>>,
    /// The position that the next page continues after, or `None` at the end of the list.
    pub next: Option<String>,
    /// The number of items that were skipped because their key is not a valid name.
    pub unreadable: usize,
}

/// An item with its position in the list.
#[derive(Debug)]
pub struct PageItem<T> {
    /// The item's sort key in a query, or its partition key in a scan.
    pub position: String,
    pub item: T,
}

/// Where a list's items are read from.
pub enum ListSource {
    Scan(Table),
    Query(Query),
}

/// Builds a [`Page`] in steps, so that the caller can filter and convert the items.
///
/// Call [`Self::read`] until it returns `None`, pass the items to keep to [`Self::extend`] after
/// each read, and then call [`Self::finish`].
pub struct Paginator<'a, T> {
    store: &'a Store,
    source: ListSource,
    limit: usize,
    reads: usize,
    page: Page<T>,
}

impl ListSource {
    /// The key attribute whose value is an item's position.
    fn position_attribute(&self) -> &'static str {
        match self {
            Self::Scan(table) => table.spec().keys.partition,
            Self::Query(query) => query.key_schema().sort.unwrap_or_default(),
        }
    }

    /// The key to continue after. The partition of a query never comes from the cursor, so a forged
    /// cursor cannot reach another partition.
    fn start_key(&self, position: &str) -> Item {
        let mut key = Item::new();
        if let Self::Query(query) = self {
            key.insert(
                query.key_schema().partition.to_owned(),
                text(&query.partition),
            );
        }
        key.insert(self.position_attribute().to_owned(), text(position));
        key
    }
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

    fn should_stop(&self) -> bool {
        let is_at_end = self.page.next.is_none();
        let is_full = self.page.items.len() > self.limit;
        let is_out_of_budget = self.reads == MAX_READS || self.store.is_budget_spent();
        self.reads > 0 && (is_at_end || is_full || is_out_of_budget)
    }

    /// Reads more items. Returns `None` once the page is full, the list has ended or the request's
    /// budget is spent.
    pub async fn read(&mut self) -> Result<Option<Vec<PageItem<Item>>>> {
        if self.should_stop() {
            return Ok(None);
        }
        let after = self
            .page
            .next
            .as_deref()
            .map(|position| self.source.start_key(position));
        let limit = if self.reads == 0 {
            // The extra item shows whether there is a next page.
            self.limit + 1
        } else {
            FOLLOW_UP_READ_LIMIT
        };
        let found = match &self.source {
            ListSource::Scan(table) => self.store.scan(*table, after, limit).await?,
            ListSource::Query(query) => {
                let query = Query {
                    after,
                    limit,
                    ..query.clone()
                };
                self.store.query(&query).await?
            }
        };
        let attribute = self.source.position_attribute();
        let position_of = |item: &Item| get_text(item, attribute).unwrap_or_default().to_owned();
        self.reads += 1;
        self.page.next = found.next.as_ref().map(position_of);
        let items = found.items.into_iter().map(|item| PageItem {
            position: position_of(&item),
            item,
        });
        Ok(Some(items.collect()))
    }

    /// Like [`Self::read`], but decodes the entities and skips those that are marked as deleted.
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

    /// Adds items to the page.
    pub fn extend(&mut self, items: impl IntoIterator<Item = PageItem<T>>) {
        self.page.items.extend(items);
    }

    /// Cuts the page to the requested limit, and returns it.
    pub fn finish(mut self) -> Page<T> {
        if self.page.items.len() > self.limit {
            self.page.items.truncate(self.limit);
            self.page.next = self.page.items.last().map(|last| last.position.clone());
        }
        self.page
    }
}

/// Reads one page of the entities that are not deleted and that pass `filter`.
pub async fn list_entities<T: Entity>(
    store: &Store,
    source: ListSource,
    request: &PageRequest,
    filter: impl Fn(&T) -> bool,
) -> Result<Page<Stored<T>>> {
    let mut paginator = Paginator::new(store, source, request);
    while let Some(found) = paginator.read_entities::<T>().await? {
        paginator.extend(
            found
                .into_iter()
                .filter(|listed| filter(&listed.item.value)),
        );
    }
    Ok(paginator.finish())
}

impl<T: Entity> Page<Stored<T>> {
    /// Applies [`Stored::with_extra_shown`] to each item.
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
