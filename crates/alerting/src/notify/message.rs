//! Joins the notices that go out together into one message for people.

use shared::models::Domain;
use store::records;

use crate::notice::{Notice, NoticeKind, title_of};

/// Room for the sentence that ends a list which was cut.
const CUT_NOTE_BYTES: usize = 100;

/// One or more notices, in order.
pub(super) struct Message<'a> {
    pub notices: &'a [Notice],
    pub domain: &'a Domain,
    /// Where the console shows the alerts. `None` if the console's address is not known.
    pub link: Option<String>,
}

impl Message<'_> {
    /// Stays the same across retries, so that a receiver can detect duplicates.
    pub fn id(&self) -> String {
        if let [notice] = self.notices {
            return notice.id.clone();
        }
        let ids = Vec::from_iter(self.notices.iter().map(|notice| &notice.id));
        format!("msg_{}_group", records::etag(&ids).replace('"', ""))
    }

    pub fn title(&self) -> String {
        title_of(self.notices, self.domain)
    }

    /// A line break and the link, passed through `format`. Empty if there is no link.
    pub fn link_line(&self, format: fn(&str) -> String) -> String {
        let line = self.link.as_ref().map(|link| format!("\n{}", format(link)));
        line.unwrap_or_default()
    }

    /// Whether any notice reports a problem.
    pub fn is_urgent(&self) -> bool {
        let is_good_news =
            |notice: &Notice| matches!(notice.kind, NoticeKind::Resolved | NoticeKind::Test);
        !self.notices.iter().all(is_good_news)
    }

    /// The text below the title, passed through `escape`. Several notices are shown in full if they
    /// fit `max_bytes`, and otherwise by their titles.
    pub fn text(&self, max_bytes: usize, escape: fn(&str) -> String) -> String {
        if let [notice] = self.notices {
            return escape(&notice.text);
        }
        let in_full = |notice: &Notice| escape(&format!("{}\n{}", notice.title, notice.text));
        let text = Vec::from_iter(self.notices.iter().map(in_full)).join("\n\n");
        if text.len() <= max_bytes {
            return text;
        }
        let titles = Vec::from_iter(self.notices.iter().map(|notice| escape(&notice.title)));
        newest_lines(&titles, max_bytes)
    }
}

/// Joins as many lines as fit. The oldest lines are left out, so that the last line about a thing
/// always shows its present state.
fn newest_lines(lines: &[String], max_bytes: usize) -> String {
    let mut size = CUT_NOTE_BYTES;
    let fitting = lines.iter().rev().take_while(|line| {
        size += line.len() + 1;
        size <= max_bytes
    });
    let left_out = lines.len() - fitting.count();
    let list = lines[left_out..].join("\n");
    if left_out == 0 {
        return list;
    }
    format!("{list}\nAnd {left_out} more before these. The console lists all alerts.")
}
