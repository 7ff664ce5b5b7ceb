//! Exact parsing of decimal numbers.

/// A decimal number as `digits × 10^exponent`, with no zero at either end of `digits`.
pub(crate) struct Digits {
    pub negative: bool,
    pub digits: String,
    pub exponent: i64,
}

impl Digits {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (negative, rest) = text
            .strip_prefix('-')
            .map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = match rest.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (rest, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [whole, fraction].concat();
        if all_digits.is_empty() || !all_digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let kept = all_digits.trim_end_matches('0');
        let exponent =
            i64::from(exponent) - fraction.len() as i64 + (all_digits.len() - kept.len()) as i64;
        Some(Self {
            negative,
            digits: kept.trim_start_matches('0').to_owned(),
            exponent,
        })
    }

    /// The number of digits before the decimal point: 3 for 123.4, and -2 for 0.001.
    pub(crate) fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    /// The number times `10^shift`, truncated to an integer. Returns `None` on overflow.
    pub(crate) fn scaled(&self, shift: i64) -> Option<i128> {
        let exponent = self.exponent + shift;
        let kept = (self.digits.len() as i64 + exponent.min(0)).max(0) as usize;
        if kept == 0 {
            return Some(0);
        }
        let scale = 10_i128.checked_pow(u32::try_from(exponent.max(0)).ok()?)?;
        let absolute = self.digits[..kept]
            .parse::<i128>()
            .ok()?
            .checked_mul(scale)?;
        Some(if self.negative { -absolute } else { absolute })
    }

    /// The canonical text of the number, without an exponent.
    pub(crate) fn to_plain_text(&self) -> String {
        let Self {
            negative,
            digits,
            exponent,
        } = self;
        let sign = if *negative { "-" } else { "" };
        let point = self.magnitude();
        if *exponent >= 0 {
            format!("{sign}{digits}{}", "0".repeat(*exponent as usize))
        } else if point > 0 {
            let (whole, fraction) = digits.split_at(point as usize);
            format!("{sign}{whole}.{fraction}")
        } else {
            format!("{sign}0.{}{digits}", "0".repeat(-point as usize))
        }
    }
}
