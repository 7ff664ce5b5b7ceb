//! Reads one SQLite table or index in resumable steps.

use rusqlite::{
    Connection, Row, params_from_iter,
    types::{Value, ValueRef},
};

use crate::{Error, engine::quote_identifier};

/// The bytes counted for each value in addition to its text.
const VALUE_OVERHEAD_BYTES: usize = 4;

/// Lists every table, and every index with its columns. Indexes on expressions are left out.
const LIST_TABLES_AND_INDEXES: &str = r#"
    SELECT tbl_name, iif(type = 'index', name, NULL),
        (SELECT group_concat('"' || name || '"', ', ' ORDER BY seqno) FROM pragma_index_info(tree.name) WHERE type = 'index')
    FROM sqlite_schema AS tree
    WHERE type = 'table' OR (type = 'index' AND NOT EXISTS (SELECT 1 FROM pragma_index_info(tree.name) WHERE cid < 0))
    ORDER BY rowid DESC"#;

/// A position in one table or index.
pub struct Cursor {
    /// A `SELECT` whose first columns are those of `key`.
    select: String,
    /// The columns that order the rows, separated by commas.
    key: String,
    /// The key of the last row read. It is empty before the first read.
    last_key: Vec<Value>,
}

impl Cursor {
    pub fn all(connection: &Connection) -> rusqlite::Result<Vec<Self>> {
        let mut statement = connection.prepare(LIST_TABLES_AND_INDEXES)?;
        let cursors = statement.query_map([], |row| {
            let table: String = row.get(0)?;
            let index: Option<String> = row.get(1)?;
            Ok(match index {
                Some(index) => Self::for_index(&table, &index, &row.get::<_, String>(2)?),
                None => Self::for_table(&table),
            })
        })?;
        cursors.collect()
    }

    fn for_table(table: &str) -> Self {
        Self {
            select: format!("SELECT rowid, * FROM {}", quote_identifier(table)),
            key: "rowid".into(),
            last_key: Vec::new(),
        }
    }

    fn for_index(table: &str, index: &str, columns: &str) -> Self {
        let key = format!("{columns}, rowid");
        let select = format!(
            "SELECT {key} FROM {} INDEXED BY {}",
            quote_identifier(table),
            quote_identifier(index)
        );
        Self {
            select,
            key,
            last_key: Vec::new(),
        }
    }

    fn remaining_rows_sql(&self) -> String {
        let Self {
            select,
            key,
            last_key,
        } = self;
        if last_key.is_empty() {
            return format!("{select} ORDER BY {key}");
        }
        let placeholders = vec!["?"; last_key.len()].join(", ");
        format!("{select} WHERE ({key}) > ({placeholders}) ORDER BY {key}")
    }

    /// Reads rows until the last row, or until `bytes_left` is used up.
    pub fn advance(
        &mut self,
        connection: &Connection,
        bytes_left: &mut usize,
    ) -> Result<Progress, Error> {
        let mut statement = connection.prepare(&self.remaining_rows_sql())?;
        let item_column = statement.column_index("item_json").ok();
        let mut rows = statement.query(params_from_iter(&self.last_key))?;
        while let Some(row) = rows.next()? {
            *bytes_left = bytes_left.saturating_sub(check_row(row, item_column)?);
            if *bytes_left == 0 {
                let key_columns = self.key.split(',').count();
                self.last_key = (0..key_columns)
                    .map(|column| row.get(column))
                    .collect::<rusqlite::Result<_>>()?;
                return Ok(Progress::Paused);
            }
        }
        Ok(Progress::Finished)
    }
}

/// Whether a [`Cursor`] has rows left to read.
pub enum Progress {
    Paused,
    Finished,
}

/// Reads every value of the row, and returns the row's approximate size in bytes.
fn check_row(row: &Row<'_>, item_column: Option<usize>) -> Result<usize, Error> {
    let mut bytes = 0;
    for column in 0..row.as_ref().column_count() {
        let text = if let ValueRef::Text(text) = row.get_ref(column)? {
            text
        } else {
            &[]
        };
        // SQLite does not notice if the last page of a long value was zeroed. JSON never contains a
        // zero byte, so a zero byte shows that damage.
        if Some(column) == item_column && text.contains(&0) {
            return Err(Error::Corrupt("an item contains NUL bytes".into()));
        }
        bytes += VALUE_OVERHEAD_BYTES + text.len();
    }
    Ok(bytes)
}
