//! The parameters that group and rank the things of an aggregate.

use serde::Deserialize;
use series::quote;
use store::Error;
use utoipa::IntoParams;

use super::{grouping::GroupBy, query::Ranking};

const MAX_LABELS: usize = 8;
/// A cursor lists the ranked groups, and must fit in a URL.
const MAX_RANKED_GROUPS: usize = 100;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupParams {
    /// Group by `thing`, by `label:KEY`, or by several labels, as in `label:flat,label:medium`. Each
    /// item then has a `thing`, a `label` or `labels`. By default all things are aggregated together.
    pub by: Option<String>,
    /// With `by`: only this many groups, highest first. Groups are ranked by the first field and the
    /// first function, over the whole range.
    #[param(minimum = 1, maximum = 100)]
    pub top: Option<i64>,
    /// Like `top`, but lowest first.
    #[param(minimum = 1, maximum = 100)]
    pub bottom: Option<i64>,
}

impl GroupParams {
    pub fn group_by(&self) -> Result<GroupBy, Error> {
        let by = match self.by.as_deref() {
            None => return Ok(GroupBy::None),
            Some("thing") => return Ok(GroupBy::Thing),
            Some(by) => by,
        };
        let malformed = || {
            let detail = format!(
                "{} is neither `thing` nor `label:KEY`; write several labels as `label:KEY,label:KEY`",
                quote(by)
            );
            Error::malformed("by", detail)
        };
        // A label's key can contain a comma, but no colon.
        let list = by.strip_prefix("label:").ok_or_else(malformed)?;
        let mut keys = Vec::<String>::new();
        for key in list.split(",label:") {
            if key.contains(':') {
                return Err(malformed());
            }
            if keys.iter().any(|earlier| earlier == key) {
                let detail = format!("the label {} is named twice", quote(key));
                return Err(Error::invalid("by", detail));
            }
            if keys.len() == MAX_LABELS {
                let detail = format!("name at most {MAX_LABELS} labels");
                return Err(Error::invalid("by", detail));
            }
            keys.push(key.to_owned());
        }
        Ok(GroupBy::Labels(keys))
    }

    /// `first_field` is the first field that the request names.
    pub(super) fn ranking(&self, first_field: Option<&str>) -> Result<Option<Ranking>, Error> {
        let (parameter, count) = match (self.top, self.bottom) {
            (None, None) => return Ok(None),
            (Some(count), None) => ("top", count),
            (None, Some(count)) => ("bottom", count),
            _ => return Err(Error::invalid("top", "give `top` or `bottom`, not both")),
        };
        let Ok(count @ 1..=MAX_RANKED_GROUPS) = usize::try_from(count) else {
            let detail = format!("this is from 1 to {MAX_RANKED_GROUPS}");
            return Err(Error::invalid(parameter, detail));
        };
        if self.by.is_none() {
            let detail = "this ranks groups, so it needs `by`, such as `by=thing`";
            return Err(Error::invalid(parameter, detail));
        }
        let Some(field) = first_field else {
            let detail = "this ranks by the first field, so name a field with `fields`";
            return Err(Error::invalid(parameter, detail));
        };
        Ok(Some(Ranking {
            field: field.to_owned(),
            count,
            is_highest_first: self.top.is_some(),
        }))
    }
}
