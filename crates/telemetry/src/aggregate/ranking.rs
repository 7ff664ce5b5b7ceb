//! Finds the groups that rank highest or lowest over a query's whole range.
//!
//! Only the first page computes the ranking. Its cursor carries the result, so that later pages do
//! not read every group again, and new readings cannot change the order between pages.

use series::{Number, Range, Value};
use store::{Error, Result};

use super::{
    fill::Fill,
    grouping::{GroupId, ThingGroup, group_id},
    page::write_page,
    query::{AggregateCursor, AggregateQuery, Bucket, BucketSize, Ranking},
    units::check_units,
};

/// The groups that `ranked` names, in that order. A group that no longer has things is left out.
pub(super) fn in_ranked_order<'a>(
    groups: &[ThingGroup<'a>],
    ranked: &[GroupId],
) -> Vec<ThingGroup<'a>> {
    let ids = groups.iter().map(|group| group_id(&group.key));
    let ids = Vec::from_iter(ids);
    let positions = ranked
        .iter()
        .filter_map(|wanted| ids.iter().position(|id| id == wanted));
    Vec::from_iter(positions.map(|position| groups[position].clone()))
}

/// The best groups so far.
struct Leaders<'a> {
    ranking: &'a Ranking,
    /// Best first. Of two groups with the same score, the one that was added first leads.
    entries: Vec<(Number, GroupId)>,
    scored_groups: usize,
}

impl Leaders<'_> {
    /// Takes a group's only bucket. Returns `false` if the group's score could not be computed.
    fn add(&mut self, bucket: &Bucket<'_>) -> bool {
        let value = bucket.values.first().map(|(_, value)| value);
        if let Some(score) = value.and_then(Value::numeric) {
            let rank = self.entries.partition_point(|(other, _)| {
                let order = other.compare(&score);
                if self.ranking.is_highest_first {
                    order.is_ge()
                } else {
                    order.is_le()
                }
            });
            let id = group_id(bucket.group);
            self.entries.insert(rank, (score, id));
            self.entries.truncate(self.ranking.count);
            self.scored_groups += 1;
        }
        value != Some(&Value::Null)
    }
}

impl Ranking {
    fn parameter(&self) -> &'static str {
        if self.is_highest_first {
            "top"
        } else {
            "bottom"
        }
    }

    /// The query that gives each group's score as the only value of its only bucket.
    fn score_query(&self, query: &AggregateQuery) -> AggregateQuery {
        let mut scores = query.clone();
        scores.bucket_size = BucketSize::Whole;
        scores.fields = query.fields.with_names([self.field.clone()]);
        scores.functions.truncate(1);
        scores.fill = Fill::None;
        scores.limit = usize::MAX;
        scores
    }

    /// The best groups, best first. Fails unless every group could be read over all of `range`.
    pub(super) async fn rank(
        &self,
        query: &AggregateQuery,
        groups: &[ThingGroup<'_>],
        range: Range,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<GroupId>> {
        let scores = self.score_query(query);
        let mut all_things = Vec::new();
        for group in groups {
            all_things.extend(&group.things);
        }
        let consequence = "they cannot be ranked together;";
        check_units(&all_things, &scores, self.parameter(), consequence)?;

        let mut leaders = Leaders {
            ranking: self,
            entries: Vec::new(),
            scored_groups: 0,
        };
        let start = AggregateCursor::start_of(range);
        let mut take = |bucket: &Bucket<'_>| leaders.add(bucket);
        let page = write_page(&scores, None, groups, &start, &mut take).await?;
        if page.next.is_some() {
            return Err(Error::QueryTooLarge(format!(
                "`{}` needs the whole range of every group, which is too much for one request; ask for a \
                 shorter range, or fewer things with `things` or `label`",
                self.parameter()
            )));
        }
        // A reader could take the lowest groups to include those that reported nothing.
        let unranked = groups.len() - leaders.scored_groups;
        if unranked > 0 && !self.is_highest_first {
            warnings.push(format!(
                "groups that are not ranked, because they have no number to rank by: {unranked}"
            ));
        }
        Ok(Vec::from_iter(leaders.entries.iter().map(|(_, id)| *id)))
    }
}
