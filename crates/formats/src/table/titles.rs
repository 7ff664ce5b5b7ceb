//! Checks the lines above and below a table for mentions of a time zone.

use jiff::Timestamp;
use series::{Zone, quote};

use super::sample::Line;
use crate::{
    BodyError,
    dates::{
        parse::{self, TimeSuffix},
        zone::{
            WORDLIKE_ABBREVIATIONS, ZONE_LABELS, is_abbreviation, lowercase_letters, zone_in_name,
        },
    },
};

/// Parts of zone names that are spelled out, such as `Eastern Standard Time`, in lower case and
/// without spaces.
const ZONE_PHRASES: [&str; 8] = [
    "standardtime",
    "daylighttime",
    "summertime",
    "easterntime",
    "centraltime",
    "mountaintime",
    "pacifictime",
    "europeantime",
];

/// One instant in January and one in July, so that both of a zone's abbreviations show.
const SEASONS: [Timestamp; 2] = [
    Timestamp::constant(1_736_942_400, 0),
    Timestamp::constant(1_752_580_800, 0),
];

/// Fails if a line above the header or below the rows mentions a zone other than `assumed`.
///
/// The line may be about something other than the rows' times, so the user has to decide.
pub fn check_titles(titles: &[Line], assumed: &Zone) -> Result<(), BodyError> {
    for title in titles {
        let text = Vec::from_iter(title.filled()).join(" ");
        if mentions_other_zone(title, &text, assumed) {
            return Err(BodyError::unclear(format!(
                "line {} mentions a time zone ({}), and times would be read in {assumed}; \
                 give `tz` as a zone such as Europe/Berlin, or as an offset such as -04:00",
                title.number,
                quote(&text)
            )));
        }
    }
    Ok(())
}

fn mentions_other_zone(title: &Line, text: &str, assumed: &Zone) -> bool {
    let named = Vec::from_iter(
        title
            .filled()
            .filter_map(|cell| zone_in_name(cell, true).ok().flatten()),
    );
    let label = lowercase_letters(text);
    let is_about_time =
        label.contains("time") || label.contains("zone") || text.split(' ').any(parse::is_clock);
    let is_zone = |word: &&str| {
        is_abbreviation(word) && (is_about_time || !WORDLIKE_ABBREVIATIONS.contains(word))
    };
    let abbreviations = Vec::from_iter(
        text.split(|c: char| !c.is_ascii_alphabetic())
            .filter(is_zone),
    );
    let is_assumed = |word: &&str| {
        SEASONS
            .iter()
            .any(|at| assumed.tz().to_offset_info(*at).abbreviation() == *word)
    };
    if named.iter().any(|zone| zone != assumed) || !abbreviations.iter().all(is_assumed) {
        return true;
    }
    let is_about_zone = ZONE_LABELS
        .iter()
        .chain(&ZONE_PHRASES)
        .any(|phrase| label.contains(phrase));
    let is_nonzero_offset =
        label.contains("offset") && text.contains(|c: char| ('1'..='9').contains(&c));
    let names_a_zone = !named.is_empty() || !abbreviations.is_empty();
    let confirms_assumed = names_a_zone && !is_nonzero_offset;
    has_time_with_other_offset(text, assumed) || (is_about_zone && !confirms_assumed)
}

/// Whether `text` contains a time with an offset that the `assumed` zone has in neither winter nor
/// summer. UTC does not count, because tools stamp their exports in UTC whatever the zone of the
/// rows.
fn has_time_with_other_offset(text: &str, assumed: &Zone) -> bool {
    let words = Vec::from_iter(text.split_whitespace());
    (1..=3)
        .flat_map(|count| words.windows(count))
        .any(|phrase| {
            let phrase = phrase.join(" ");
            let Some(TimeSuffix::Offset(seconds)) =
                parse::date_time(&phrase).map(|time| time.suffix)
            else {
                return false;
            };
            seconds != 0
                && SEASONS
                    .iter()
                    .all(|at| assumed.tz().to_offset(*at).seconds() != seconds)
        })
}
