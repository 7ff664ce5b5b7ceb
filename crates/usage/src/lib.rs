//! Counts what each domain uses in a month, and prices it at AWS list prices.
