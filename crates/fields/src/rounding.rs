//! Removes the noise that binary arithmetic leaves in decimal results.
//!
//! As doubles, 20.1 - 0.4 is 19.700000000000003. People would see those digits in an export, and a
//! rule for values above 19.7 would fire.

/// Enough for any sensor, and few enough that the noise of a long expression is rounded away.
const SIGNIFICANT_DIGITS: i32 = 14;
/// The powers of ten that a double holds exactly.
const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];
/// Adding and subtracting this rounds a smaller number to an integer. Unlike `f64::round`, that
/// needs no library call on a baseline x86_64 processor.
const ROUNDING_ADDEND: f64 = (3_u64 << 51) as f64;

/// Rounds `value` at the place where `magnitude` has about 14 digits. For a sum,
/// `magnitude` is the larger term, because the noise comes from that term. Very large and very small
/// numbers stay as they are.
#[inline]
pub fn without_noise(value: f64, magnitude: f64) -> f64 {
    let binary_exponent = ((magnitude.to_bits() >> 52) & 0x7ff) as i32 - 1023;
    // 1233 / 4096 is the logarithm of 2. The estimate can be one too low, which keeps one more digit.
    let integer_digits = ((binary_exponent * 1233) >> 12) + 1;
    match POWERS_OF_TEN.get((SIGNIFICANT_DIGITS - integer_digits) as usize) {
        Some(power) => (value * power + ROUNDING_ADDEND - ROUNDING_ADDEND) / power,
        None => value,
    }
}

/// `a + b`, without the noise that remains when the two nearly cancel.
#[inline]
pub(crate) fn add(a: f64, b: f64) -> f64 {
    let larger = if a.abs() > b.abs() { a } else { b };
    without_noise(a + b, larger)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_and_products_of_decimals_equal_the_decimal_result() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let a = random.i64(-9_999_999..9_999_999);
            let b = random.i64(-99_999..99_999);
            let sum = add(a as f64 / 1e3, b as f64 / 1e3);
            assert_eq!(sum, (a + b) as f64 / 1e3, "{a} + {b}");
            let product = (a as f64 / 1e3) * (b as f64 / 1e2);
            let expected = (a * b) as f64 / 1e5;
            assert_eq!(without_noise(product, product), expected, "{a} * {b}");
        }
    }

    #[test]
    fn extreme_numbers_stay_as_they_are() {
        for value in [
            0.0,
            1.234e-30,
            9_007_199_254_740_991.0,
            1e200,
            f64::INFINITY,
        ] {
            assert_eq!(without_noise(value, value), value);
        }
        assert!(without_noise(f64::NAN, f64::NAN).is_nan());
    }
}
