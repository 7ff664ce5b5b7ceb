//! Reads one table or index.

use rusqlite::{
    Connection, params_from_iter,
    types::{Value, ValueRef},
};

use crate::{Error, engine::quoted};

/// What a value counts as besides its text.
const VALUE_BYTES: usize = 4;

/// Every table, and every index that is on columns and not on an expression, with those columns.
const TREES: &str = r#"
    SELECT tbl_name, iif(type = 'index', name, NULL),
        (SELECT group_concat('"' || name || '"', ', ' ORDER BY seqno) FROM pragma_index_info(tree.name) WHERE type = 'index')
    FROM sqlite_schema AS tree
    WHERE type = 'table' OR (type = 'index' AND NOT EXISTS (SELECT 1 FROM pragma_index_info(tree.name) WHERE cid < 0))
    ORDER BY rowid DESC"#;

/// The walk through one table or index.
pub struct Walk {
    /// SQL that selects the key's columns first.
    select: String,
    /// The columns that give the order, with commas between them.
    key: String,
    /// The key of the last row read. It is empty at first.
    after: Vec<Value>,
}

impl Walk {
    pub fn all(connection: &Connection) -> rusqlite::Result<Vec<Self>> {
        let mut statement = connection.prepare(TREES)?;
        let walks = statement.query_map([], |row| {
            let table = quoted(&row.get::<_, String>(0)?);
            let Some(index) = row.get::<_, Option<String>>(1)? else {
                return Ok(Self {
                    select: format!("SELECT rowid, * FROM {table}"),
                    key: "rowid".into(),
                    after: vec![],
                });
            };
            let key = format!("{}, rowid", row.get::<_, String>(2)?);
            Ok(Self { select: format!("SELECT {key} FROM {table} INDEXED BY {}", quoted(&index)), key, after: vec![] })
        })?;
        walks.collect()
    }

    /// Reads on until `budget` is used up. Returns whether the walk has ended.
    pub fn advance(&mut self, connection: &Connection, budget: &mut usize) -> Result<bool, Error> {
        let Self { select, key, after } = self;
        let key_columns = key.split(',').count();
        let placeholders = vec!["?"; after.len()].join(", ");
        let rest = if after.is_empty() { String::new() } else { format!("WHERE ({key}) > ({placeholders})") };
        let mut statement = connection.prepare(&format!("{select} {rest} ORDER BY {key}"))?;
        let columns = statement.column_count();
        let item_column = statement.column_index("item_json").ok();
        let mut rows = statement.query(params_from_iter(after.iter()))?;
        while let Some(row) = rows.next()? {
            for column in 0..columns {
                let text = if let ValueRef::Text(text) = row.get_ref(column)? { text } else { &[] };
                // SQLite cannot tell that the last page of a long value was zeroed, but JSON has no zero bytes.
                if Some(column) == item_column && text.contains(&0) {
                    return Err(Error::Corrupt("an item has zero bytes in it".into()));
                }
                *budget = budget.saturating_sub(VALUE_BYTES + text.len());
            }
            if *budget == 0 {
                *after = (0..key_columns).map(|column| row.get(column)).collect::<rusqlite::Result<_>>()?;
                return Ok(false);
            }
        }
        Ok(true)
    }
}
