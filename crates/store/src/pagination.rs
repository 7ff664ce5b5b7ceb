//! Fills one page of an API list. Filters can drop items, so a page may take several reads.

use crate::{
    Entity, Error, Item, Key, Query, ReadConsistency, Result, Store, Stored, get_text,
    read::ItemPage, schema::Table, text,
};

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
    /// The items with these keys, which are of one partition and in ascending order.
    Keys(Table, Vec<Key>),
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
    hides_skipped: bool,
    page: Page<T>,
}

impl ListSource {
    /// The key attribute whose value is an item's position.
    fn position_attribute(&self) -> &'static str {
        match self {
            Self::Scan(table) => table.spec().keys.partition,
            Self::Query(query) => query.key_schema().sort.unwrap_or_default(),
            Self::Keys(table, _) => table.spec().keys.sort.unwrap_or_default(),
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
            hides_skipped: false,
            page,
        }
    }

    /// With `hides_skipped`, the page tells nothing about the items that it leaves out. It does not
    /// count unreadable items, and its cursor is the position of one of its own items. So it reads
    /// on past any number of skipped items, for as long as the request's budget lasts.
    #[must_use]
    pub fn hiding_skipped_if(self, hides_skipped: bool) -> Self {
        Self {
            hides_skipped,
            ..self
        }
    }

    fn should_stop(&self) -> bool {
        let is_at_end = self.page.next.is_none();
        let is_full = self.page.items.len() > self.limit;
        let has_read_enough = self.reads == MAX_READS && !self.hides_skipped;
        let is_out_of_budget = has_read_enough || self.store.is_budget_spent();
        self.reads > 0 && (is_at_end || is_full || is_out_of_budget)
    }

    /// Reads more items. Returns `None` once the page is full, the list has ended or the request's
    /// budget is spent.
    pub async fn read(&mut self) -> Result<Option<Vec<PageItem<Item>>>> {
        if self.should_stop() {
            if self.hides_skipped && self.page.next.is_some() && self.page.items.is_empty() {
                let detail = "the list could not be searched within one request; ask for a smaller part of it";
                return Err(Error::QueryTooLarge(detail.into()));
            }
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
            ListSource::Keys(_, keys) => {
                read_keys(self.store, keys, self.page.next.as_deref(), limit).await?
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
        let may_end_at_hidden = self.hides_skipped && self.page.next.is_some();
        if self.page.items.len() > self.limit || may_end_at_hidden {
            self.page.items.truncate(self.limit);
            self.page.next = self.page.items.last().map(|last| last.position.clone());
        }
        if self.hides_skipped {
            self.page.unreadable = 0;
        }
        self.page
    }
}

/// Reads up to `limit` of the keys whose sort key follows `after`, as a query would.
async fn read_keys(
    store: &Store,
    keys: &[Key],
    after: Option<&str>,
    limit: usize,
) -> Result<ItemPage> {
    let start = keys.partition_point(|key| Some(key.sort.as_str()) <= after);
    let unread = &keys[start..];
    let (batch, later) = unread.split_at(limit.min(unread.len()));
    let found = store
        .get_many(batch.to_vec(), ReadConsistency::Consistent)
        .await?;
    let items = batch.iter().filter_map(|key| found.get(key));
    Ok(ItemPage {
        items: items.map(|item| Item::clone(item)).collect(),
        next: batch.last().filter(|_| !later.is_empty()).map(Key::to_item),
    })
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

impl<T> Page<T> {
    /// Converts each item, and keeps its position.
    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Page<U> {
        let convert = |PageItem { position, item }| PageItem {
            position,
            item: convert(item),
        };
        Page {
            items: self.items.into_iter().map(convert).collect(),
            next: self.next,
            unreadable: self.unreadable,
        }
    }
}

impl<T: Entity> Page<Stored<T>> {
    /// Applies [`Stored::with_extra_shown`] to each item.
    #[must_use]
    pub fn with_extra_shown(self, is_shown: bool) -> Self {
        self.map(|item| item.with_extra_shown(is_shown))
    }
}
